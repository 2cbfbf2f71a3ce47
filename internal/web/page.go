package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dlx-exporter/dlx-exporter/internal/count"
	"github.com/dlx-exporter/dlx-exporter/internal/death"
	"github.com/dlx-exporter/dlx-exporter/internal/report"
	"github.com/dlx-exporter/dlx-exporter/internal/search"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

var (
	//go:embed templates
	templates embed.FS
	//go:embed style.css
	style string
	//go:embed live.js
	script string

	scriptHash = sha256.Sum256([]byte(script))
	// securityPolicy lets a page run its one script and talk to the exporter, and nothing else.
	securityPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; " +
		"script-src 'sha256-" + base64.StdEncoding.EncodeToString(scriptHash[:]) + "'"
)

func parsePage(names ...string) *template.Template {
	for i, name := range names {
		names[i] = "templates/" + name
	}
	return template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"text":   report.Printable, "age": report.Age, "ttl": report.TTL, "deaths": report.Deaths, "number": report.Number,
		"cutAdvice": report.CutAdvice, "exceptions": report.Exceptions, "exhaustedMeans": report.ExhaustedMeans,
		"int64":   func(n int) int64 { return int64(n) },
		"clock":   func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"date":    func(t time.Time) string { return t.UTC().Format(time.DateOnly) },
		"unknown": func() death.Reason { return death.Unknown }, "minute": minute, "reasons": func() []death.Reason { return search.Reasons }, "labelled": func(name, text string) labelled { return labelled{name, text} },
		"link": link, "meaning": meaning, "legend": func() []reason { return reasons },
	}).ParseFS(templates, append([]string{"templates/layout.html", "templates/parts.html", "templates/incidents.html"}, names...)...))
}

// labelled is a text that can be copied.
type labelled struct{ Name, Text string }

// link is relative, so that the pages work under any path of a proxy.
func link(vhost, name string) string {
	// html/template would spell a + as an entity, which is right but hard to read.
	return "queue?" + strings.ReplaceAll("vhost="+url.QueryEscape(vhost)+"&name="+url.QueryEscape(name), "+", "%20")
}

// frame is what every page has.
type frame struct {
	About
	Snapshot *snapshot.Snapshot
	// Still is for a page that does not fetch itself again, and ID fills the search field.
	Still bool
	ID    string
	// HowToSeeIDs is empty for a client that sees them.
	HowToSeeIDs string
}

func (s site) frame() frame {
	return frame{About: s.About, Snapshot: s.known(), HowToSeeIDs: s.howToSeeIDs}
}

// RefreshMilliseconds follows the poll, but often enough that a lost exporter is soon noticed.
func (f frame) RefreshMilliseconds() int64 {
	const fastest, slowest = time.Second, 5 * time.Second
	return min(max(f.Snapshot.PollInterval, fastest), slowest).Milliseconds()
}

// Overdue reports whether polls have stopped ending, although none has failed.
func (f frame) Overdue() bool {
	s := f.Snapshot
	return s.Up && !s.LastSuccess.IsZero() && s.Time.Sub(s.LastSuccess) > 3*s.PollInterval+s.Timeout
}

// Window is the time over which arrivals are summed up.
func (f frame) Window() string {
	return report.Duration(min(count.Lately, f.Snapshot.Time.Sub(f.Started)).Seconds())
}

func render[T any](w http.ResponseWriter, code int, page *template.Template, data T) {
	var html bytes.Buffer
	if err := page.Execute(&html, data); err != nil {
		http.Error(w, "cannot render the page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", securityPolicy)
	w.WriteHeader(code)
	_, _ = html.WriteTo(w) // it fails only if the client has gone
}
