package main

import "strings"

// sign is a word of a User-Agent header, and the name that it stands for.
type sign struct{ word, name string }

// Browsers and systems also claim to be their forerunners, so the first sign that matches counts.
var (
	browsers = []sign{
		{"Edg", "Edge"}, {"OPR/", "Opera"}, {"SamsungBrowser/", "Samsung Internet"}, {"Firefox/", "Firefox"}, {"FxiOS/", "Firefox"},
		{"Chrome/", "Chrome"}, {"CriOS/", "Chrome"}, {"Safari/", "Safari"},
	}
	systems = []sign{
		{"iPhone", "iPhone"}, {"iPad", "iPad"}, {"Android", "Android"}, {"CrOS", "ChromeOS"},
		{"Windows", "Windows"}, {"Macintosh", "macOS"}, {"Linux", "Linux"},
	}
)

// deviceName turns a User-Agent header into words such as "Firefox on Windows".
func deviceName(userAgent string) string {
	return firstName(browsers, userAgent, "An unknown browser") + " on " + firstName(systems, userAgent, "an unknown system")
}

func firstName(signs []sign, userAgent, otherwise string) string {
	for _, s := range signs {
		if strings.Contains(userAgent, s.word) {
			return s.name
		}
	}
	return otherwise
}
