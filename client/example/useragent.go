package main

import "strings"

// keyword is a word of a User-Agent header, and the name that it stands for.
type keyword struct{ word, name string }

// Browsers and systems also claim to be their predecessors, so the first keyword that matches counts.
var (
	browsers = []keyword{
		{"Edg", "Edge"}, {"OPR/", "Opera"}, {"SamsungBrowser/", "Samsung Internet"}, {"Firefox/", "Firefox"}, {"FxiOS/", "Firefox"},
		{"Chrome/", "Chrome"}, {"CriOS/", "Chrome"}, {"Safari/", "Safari"},
	}
	systems = []keyword{
		{"iPhone", "iPhone"}, {"iPad", "iPad"}, {"Android", "Android"}, {"CrOS", "ChromeOS"},
		{"Windows", "Windows"}, {"Macintosh", "macOS"}, {"Linux", "Linux"},
	}
)

// deviceName turns a User-Agent header into words such as "Firefox on Windows".
func deviceName(userAgent string) string {
	return firstName(browsers, userAgent, "An unknown browser") + " on " + firstName(systems, userAgent, "an unknown system")
}

func firstName(keywords []keyword, userAgent, otherwise string) string {
	for _, k := range keywords {
		if strings.Contains(userAgent, k.word) {
			return k.name
		}
	}
	return otherwise
}
