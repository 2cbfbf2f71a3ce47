package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func datasource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

func datasourceVariable() *dashboard.DatasourceVariableBuilder {
	return dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")
}

// oneOf offers one value of a label among the series that match selector.
func oneOf(label, title, selector string) *dashboard.QueryVariableBuilder {
	query := "label_values(" + selector + ", " + label + ")"
	return dashboard.NewQueryVariableBuilder(label).Label(title).Datasource(datasource()).
		Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

// anyOf is oneOf with several values allowed, and all of them chosen at first.
func anyOf(label, title, selector string) *dashboard.QueryVariableBuilder {
	return oneOf(label, title, selector).Multi(true).IncludeAll(true).AllValue(".*").
		Current(dashboard.VariableOption{
			Text:  dashboard.StringOrArrayOfString{String: new("All")},
			Value: dashboard.StringOrArrayOfString{String: new("$__all")},
		})
}

// pagesVariable has the external URL of an exporter of the selected brokers.
func pagesVariable() *dashboard.QueryVariableBuilder {
	query := `label_values(dlx_web_info{job=~"$job", cluster=~"$cluster"}, external_url)`
	return oneOf("pages", "Exporter", "").Query(dashboard.StringOrMap{String: &query}).Definition(query)
}
