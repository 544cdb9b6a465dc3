package format

import "strings"

// A user agent is a third of a typical record, and browsers all send much the same one. So a record holds
// one byte in place of each of these phrases. The bytes never occur in UTF-8, so an agent that format 1
// stored in full reads back unchanged. Stored records depend on this table: never change a pair.
var agentPhrases = [][2]string{
	{"\xc0", "Mozilla/5.0 ("},
	{"\xc1", "Windows NT 10.0; Win64; x64"},
	{"\xf5", "Macintosh; Intel Mac OS X 10"},
	{"\xf6", "X11; Linux x86_64"},
	{"\xf7", "Linux; Android "},
	{"\xf8", "iPhone; CPU iPhone OS "},
	{"\xf9", ") AppleWebKit/537.36 (KHTML, like Gecko) "},
	{"\xfa", ") AppleWebKit/605.1.15 (KHTML, like Gecko) "},
	{"\xfb", ") Gecko/20100101 Firefox/"},
	{"\xfc", " Safari/537.36"},
	{"\xfd", " Mobile/15E148 Safari/604.1"},
}

var agentShortener, agentExpander = func() (*strings.Replacer, *strings.Replacer) {
	var shorten, expand []string
	for _, pair := range agentPhrases {
		code, phrase := pair[0], pair[1]
		shorten = append(shorten, phrase, code)
		expand = append(expand, code, phrase)
	}
	return strings.NewReplacer(shorten...), strings.NewReplacer(expand...)
}()

func encodeAgent(agent string) string {
	return agentShortener.Replace(strings.ToValidUTF8(agent, ""))
}

func decodeAgent(stored string) string { return agentExpander.Replace(stored) }
