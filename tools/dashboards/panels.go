package main

import (
	"maps"
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

type panel = cog.Builder[dashboard.Panel]

// Panel heights, in grid lines.
const (
	short          = 3
	tall           = 8
	withLongLegend = 10
)

// whole is the unit that writes a count in full, with separators.
const whole = "locale"

// Panels that count arrivals work in steps of at least a minute, and at most this many.
const (
	step     = "1m"
	maxSteps = 360
)

// A query is a PromQL expression, and the name under which its result is shown.
type query struct{ name, expr string }

// refID names a panel's queries A, B and so on.
func refID(i int) string { return "ABCDEFGH"[i : i+1] }

func (q query) target(i int) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId(refID(i)).Expr(q.expr).LegendFormat(q.name)
}

// current reduces a series to its present value, where lastNotNull would bring back one that has gone.
func current() *common.ReduceDataOptionsBuilder {
	return common.NewReduceDataOptionsBuilder().Calcs([]string{"last"})
}

// numbers shows the present value of each query.
func numbers(title, description string, queries ...query) *stat.PanelBuilder {
	b := stat.NewPanelBuilder().Title(title).Description(description).Datasource(datasource()).
		Span(4).Height(short).Unit(whole).NoValue("unknown").ColorScheme(fixedColor("text")).
		GraphMode(common.BigValueGraphModeNone).Orientation(common.VizOrientationAuto).ReduceOptions(current())
	for i, q := range queries {
		b.WithTarget(q.target(i).Instant())
	}
	return b
}

// signal is a count that is green at 0 and has the given colour above.
func signal(title, description, expr, color string) *stat.PanelBuilder {
	return numbers(title, description, query{title, expr}).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdThresholds)).Thresholds(thresholds("green", color))
}

// words shows a label, for metrics whose labels are the message. With no series at all it would be blank.
func words(title, description, label, expr string) *stat.PanelBuilder {
	return numbers(title, description, query{"{{" + label + "}}", orSay(expr, "vector(0)", label, "unknown")}).TextMode(common.BigValueTextModeName)
}

func graph(title, description, unit string, queries ...query) *timeseries.PanelBuilder {
	b := timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(datasource()).
		Span(12).Height(tall).Unit(unit).Min(0).ShowPoints(common.VisibilityModeNever).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, q := range queries {
		b.WithTarget(q.target(i).Range())
	}
	return b
}

func stacked() *common.StackingConfigBuilder {
	return common.NewStackingConfigBuilder().Mode(common.StackingModeNormal)
}

func emptyBars(title, description string) *timeseries.PanelBuilder {
	return graph(title, description+" Each bar counts the messages since the one before.", units.Short).
		DrawStyle(common.GraphDrawStyleBars).BarAlignment(common.BarAlignmentBefore).FillOpacity(100).LineWidth(0).Stacking(stacked()).
		Interval(step).MaxDataPoints(maxSteps).Decimals(0).NoValue("None counted in this time range")
}

// bars stacks the messages of each step.
func bars(title, description string, q query) *timeseries.PanelBuilder {
	return emptyBars(title, description).WithTarget(q.target(0).Range())
}

// tracedBars is bars with the counter's exemplars.
func tracedBars(title, description string, q query) *timeseries.PanelBuilder {
	return emptyBars(title, description).WithTarget(q.target(0).Range().Exemplar(true))
}

// byReason gives each reason its own colour.
func byReason(b *timeseries.PanelBuilder) *timeseries.PanelBuilder {
	colors := reasonColors()
	for _, reason := range slices.Sorted(maps.Keys(colors)) {
		color := dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: new(colors[reason])}
		b.OverrideByName(reason, []dashboard.DynamicConfigValue{{Id: "color", Value: color}})
	}
	return b
}

// deathCounts draws a bar per histogram bucket. The heatmap format has Grafana sort the buckets as
// numbers and subtract each from the next, whether Prometheus spells a bound 1 or 1.0.
func deathCounts(title, description, buckets string) *bargauge.PanelBuilder {
	q := query{"{{le}}", buckets}
	return bargauge.NewPanelBuilder().Title(title).Datasource(datasource()).
		Description(description + " A bar covers the counts above the bar before it, up to its own label.").NoValue("unknown").
		Height(tall).Unit(units.Short).Min(0).ColorScheme(fixedColor("blue")).ReduceOptions(current()).
		DisplayMode(common.BarGaugeDisplayModeBasic).Orientation(common.VizOrientationVertical).
		WithTarget(q.target(0).Instant().Format(prometheus.PromQueryFormatHeatmap))
}

// withUnit overrides the unit of one field.
func withUnit(unit string) []dashboard.DynamicConfigValue {
	return []dashboard.DynamicConfigValue{{Id: "unit", Value: unit}}
}
