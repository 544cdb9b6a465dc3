package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const (
	// scope selects one installation's services, and operatorScope its SessionStore.
	scope         = `namespace=~"$namespace", job=~"$job"`
	operatorScope = `store_namespace=~"$namespace"`

	gridWidth, panelHeight = 24, 8
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

type board struct {
	name, description string
	rows              []row
}

type row struct {
	title  string
	panels []panel
}

type panel struct {
	title, unit, description string
	queries                  []query
}

type query struct{ legend, expr string }

// rate sums a counter's rate by a label, or into one series if that is empty.
func rate(by, counter, filter string) string {
	return fmt.Sprintf("sum by (%s) (rate(%s{%s}[$__rate_interval]))", by, counter, filter)
}

// quantiles gives the median and the tail of a histogram.
func quantiles(histogram, filter string) []query {
	buckets := rate("le", histogram+"_bucket", filter)
	return []query{
		{"median", "histogram_quantile(0.5, " + buckets + ")"},
		{"99th percentile", "histogram_quantile(0.99, " + buckets + ")"},
	}
}

// tailBy gives the 99th percentile of a histogram for each value of a label.
func tailBy(label, histogram, filter string) []query {
	return []query{{"{{" + label + "}}", "histogram_quantile(0.99, " + rate("le, "+label, histogram+"_bucket", filter) + ")"}}
}

func rateBy(label, counter, filter string) []query {
	return []query{{"{{" + label + "}}", rate(label, counter, filter)}}
}

//nolint:staticcheck // The successor of this schema cannot be read by Grafana 11 and older.
func (b board) builder() *dashboard.DashboardBuilder {
	builder := dashboard.NewDashboardBuilder("Sojourn / "+b.name).
		Uid("sojourn-"+b.name).
		Description(b.description).
		Tags([]string{"sojourn"}).
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Time("now-1h", "now").
		Refresh("30s").
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(labelVariable("namespace", "Namespace", "")).
		WithVariable(labelVariable("job", "Installation", `{namespace=~"$namespace"}`))
	var id uint32
	for _, r := range b.rows {
		id++
		builder.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		for _, p := range r.panels {
			id++
			builder.WithPanel(p.builder().Id(id).Span(uint32(gridWidth / len(r.panels))))
		}
	}
	return builder
}

// labelVariable's "All" matches a missing label too, as outside Kubernetes there is no namespace.
func labelVariable(label, title, filter string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(label).
		Label(title).
		Datasource(datasource).
		Query(dashboard.StringOrMap{String: new(fmt.Sprintf("label_values(sojourn_build_info%s, %s)", filter, label))}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		IncludeAll(true).
		AllValue(".*")
}

func (p panel) builder() *timeseries.PanelBuilder {
	builder := timeseries.NewPanelBuilder().
		Title(p.title).
		Description(p.description).
		Datasource(datasource).
		Unit(p.unit).
		Min(0).
		Height(panelHeight).
		FillOpacity(10).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
	for i, q := range p.queries {
		builder.WithTarget(prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Expr(q.expr).LegendFormat(q.legend))
	}
	return builder
}
