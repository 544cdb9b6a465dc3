package main

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/sojourn-sessions/sojourn/tools/bench/report"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// labelled is a row's or a framework's name in the samples, and in the docs.
type labelled struct{ name, label string }

var frameworkLabels = []labelled{{"express", "Express"}, {"spring", "Spring"}, {"django", "Django"}}

// tables returns the generated blocks of docs/performance.md. The README repeats the first.
func tables(s report.Samples) []report.Block {
	return []report.Block{
		{Name: "applications", Text: pageRatios(s)},
		{Name: "pages", Text: pageCosts(s)},
		{Name: "service", Text: serviceCosts(s)},
		{Name: "figures", Text: otherFigures(s)},
		{Name: "checks", Text: checkCosts(s)},
		{Name: "gateway", Text: gatewayFigures(s)},
		{Name: "console", Text: consoleTimes(s)},
		{Name: "erasure", Text: erasureFigures(s)},
	}
}

func pageRatios(s report.Samples) string {
	table := report.Table{{"To the stock store", "Reads", "No store", "Writes", "No store", "Logins", "No store"}}
	for _, framework := range frameworkLabels {
		var cells []string
		for _, page := range pages {
			rate := func(store string) report.Rounds { return s.Get(pageRow(framework.name, page, store), "rate") }
			cells = append(cells, rate(stack.Sojourn).Over(rate(stack.Stock)).Ratio(), rate(stack.NoStore).Over(rate(stack.Stock)).Ratio())
		}
		table.Add(framework.label, cells...)
	}
	return table.Markdown()
}

func pageCosts(s report.Samples) string {
	table := report.Table{{"CPU in µs", "Stock: pages/s", "Application", "Redis", "Sojourn: pages/s", "Application", "API", "Janitor", "Redis"}}
	for _, framework := range frameworkLabels {
		for _, page := range pages {
			stock := s.Medians(pageRow(framework.name, page, stack.Stock), "rate", "application", "redis")
			sojourn := s.Medians(pageRow(framework.name, page, stack.Sojourn), "rate", "application", "api", "janitor", "redis")
			table.Add(framework.label+" "+page, append(stock, sojourn...)...)
		}
	}
	return table.Markdown()
}

func serviceCosts(s report.Samples) string {
	table := report.Table{{"CPU in µs", "A second", "p99, ms", "API", "Janitor", "Redis"}}
	for _, row := range []labelled{
		{"peer", "Validate, the peer"},
		{"validate", "Validate"},
		{"list-of-1", "Read, list of 1"},
		{"list-of-32", "Read, list of 32"},
		{"create", "Create"},
		{"patch", "Patch"},
		{"logout", "Log out"},
	} {
		table.Add(row.label, s.Medians(row.name, "rate", "p99", "api", "janitor", "redis")...)
	}
	return table.Markdown()
}

func otherFigures(s report.Samples) string {
	table := report.Table{{"Figure", "Value"}}
	table.Add("Validations a second, to the peer's", s.Get("validate", "rate").Over(s.Get("peer", "rate")).Ratio())
	table.Add("API CPU for a read in a list of 32, to a list of 1", s.Get("list-of-32", "api").Over(s.Get("list-of-1", "api")).Ratio())
	table.Add("… to a plain validation", s.Get("list-of-32", "api").Over(s.Get("validate", "api")).Ratio())
	table.Add("Bytes for a session", s.Medians("sojourn", "session-bytes")...)
	table.Add("… in the peer", s.Medians("peer", "session-bytes")...)
	table.Add("Bytes of log for its creation", s.Medians("sojourn", "event-bytes")...)
	table.Add("Longest Redis command of the largest revoke-all, ms", s.Get("revoke-all", "longest").MedianAndRange())
	table.Add("… of the largest lock, ms", s.Get("lock", "longest").MedianAndRange())
	return table.Markdown()
}

func checkCosts(s report.Samples) string {
	table := report.Table{{"CPU in µs", "Checks a second", "p99, ms", "Gateway", "Janitor", "Redis"}}
	for _, kind := range userKinds {
		for _, gateway := range []labelled{{sojournGateway, "Sojourn"}, {peerGateway, "oauth2-proxy"}, {tunedPeer, "Tuned oauth2-proxy"}} {
			label := fmt.Sprintf("%s, %d groups", gateway.label, kind.groups)
			table.Add(label, s.Medians(checkRow(gateway.name, kind), "rate", "p99", "api", "janitor", "redis")...)
		}
	}
	return table.Markdown()
}

func gatewayFigures(s report.Samples) string {
	table := report.Table{{"Figure", "Value"}}
	for _, kind := range userKinds {
		rate := func(gateway string) report.Rounds { return s.Get(checkRow(gateway, kind), "rate") }
		table.Add(fmt.Sprintf("Checks a second, to oauth2-proxy's, with %d groups", kind.groups), rate(sojournGateway).Over(rate(peerGateway)).Ratio())
		table.Add("… to the tuned one's", rate(sojournGateway).Over(rate(tunedPeer)).Ratio())
	}
	table.Add("`/ping`, which does nothing, to oauth2-proxy's checks with 5 groups",
		s.Get(noCheck, "rate").Over(s.Get(checkRow(peerGateway, userKinds[0]), "rate")).Ratio())
	table.Add("Requests to the provider that the checks caused", s.Get("provider", "requests").Total())
	table.Add("The gateway's peak memory, MiB", s.Medians(sojournGateway, "peak-mib")...)
	table.Add("… with "+humanize.Comma(idleSockets)+" idle WebSockets", s.Medians("sockets", "peak-mib")...)
	table.Add("oauth2-proxy's peak memory, MiB", s.Medians(peerGateway, "peak-mib")...)
	return table.Markdown()
}

func consoleTimes(s report.Samples) string {
	table := report.Table{{"Median, ms", "Empty", "Small", "Full", "Full to small", "Full to empty"}}
	for _, view := range []labelled{{"user", "A user's page"}, {"locks", "A page of locks"}, {"history", "The API's history, without the index"}} {
		var cells []string
		for _, store := range consoleStores {
			cells = append(cells, s.Medians(consoleRow(view.name, store), "ms")...)
		}
		time := func(store string) report.Rounds { return s.Get(consoleRow(view.name, store), "ms") }
		table.Add(view.label, append(cells, time("full").Over(time("small")).Ratio(), time("full").Over(time("empty")).Ratio())...)
	}
	return table.Markdown()
}

func erasureFigures(s report.Samples) string {
	table := report.Table{{"Figure", "Value"}}
	table.Add("Longest Redis command of an erasure in the full store, ms", s.Get("erasure-in-full", "longest").MedianAndRange())
	table.Add("… of the largest user's erasure, ms", s.Get("erasure", "longest").MedianAndRange())
	table.Add("Seconds until the full store holds nothing of the user", s.Get("erasure-in-full", "seconds").MedianAndRange())
	table.Add("Peak memory of `sojourn dev` on the full store, MiB", s.Medians("console", "peak-mib")...)
	return table.Markdown()
}
