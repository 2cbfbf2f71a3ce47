package web

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/follow"
	"github.com/dlx-exporter/dlx-exporter/internal/search"
	"github.com/dlx-exporter/dlx-exporter/internal/snapshot"
)

const howToSeeIDs = "To see and search ids, traces and headers, open the exporter as localhost (kubectl port-forward does that), " +
	"give it a login with --web.config.file, or set details.public behind a proxy that checks logins."

// Audience is the clients that may see ids, or all the others.
type Audience struct {
	SeesIDs bool
	// Latest returns the snapshot as these clients may see it.
	Latest func() *snapshot.Snapshot
}

// ByAudience builds a handler for each audience, and sends each request to its own. It alone decides who sees ids:
// the handler for the others is never given any, so none of its routes can show one. hasPassword may be nil.
func ByAudience(latest func() *snapshot.Snapshot, hasPassword func(*http.Request) bool, build func(Audience) http.Handler) http.Handler {
	withIDs := build(Audience{SeesIDs: true, Latest: latest})
	withoutIDs := build(Audience{Latest: func() *snapshot.Snapshot { return latest().WithoutIDs() }})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rules := latest().Rules
		public := rules != nil && rules.Details.Public
		certified := r.TLS != nil && len(r.TLS.VerifiedChains) > 0
		if public || certified || isLocal(r) || hasPassword != nil && hasPassword(r) {
			withIDs.ServeHTTP(w, r)
			return
		}
		withoutIDs.ServeHTTP(w, r)
	})
}

// isLocal also goes by the host's name, since a web site can point its own name at 127.0.0.1 to read local ports.
func isLocal(r *http.Request) bool {
	if !namesLoopback(r.RemoteAddr) || !namesLoopback(r.Host) {
		return false
	}
	for name := range r.Header {
		if isForwarding(strings.ToLower(name)) {
			return false
		}
	}
	// A bare proxy_pass of nginx rewrites the host and adds no header. Only its HTTP/1.0 gives it away.
	return r.ProtoAtLeast(1, 1)
}

func namesLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	return slices.Contains([]string{"127.0.0.1", "::1", "localhost"}, strings.ToLower(host))
}

// isForwarding knows the headers that proxies add, such as X-Forwarded-For and X-Real-IP.
func isForwarding(header string) bool {
	return header == "via" || strings.Contains(header, "forwarded") || strings.HasSuffix(header, "-ip") ||
		strings.HasPrefix(header, "x-envoy-") || strings.HasPrefix(header, "x-original-")
}

// scanWithoutIDs does for what a search reads from the broker what Snapshot.WithoutIDs does for what is in memory.
func scanWithoutIDs(scan search.Scan) search.Scan {
	if scan == nil {
		return nil
	}
	return func(ctx context.Context, orders []follow.Order, report func(int, follow.Report)) []error {
		return scan(ctx, orders, func(order int, news follow.Report) {
			if entry, isEntry := news.(follow.Entry); isEntry {
				entry.Details = entry.Details.WithoutIDs()
				news = entry
			}
			report(order, news)
		})
	}
}

// refuseSearchesByID answers in place of any route that is asked for an id: even "not found" would be a claim about it.
func (s site) refuseSearchesByID(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Get("id") == "":
			routes.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/api/"):
			writeJSON(w, http.StatusForbidden, map[string]string{"error": howToSeeIDs})
		default:
			page := findPage{frame: s.frame(), Refusal: "No search was run."}
			page.Still = true
			render(w, http.StatusForbidden, findTemplate, page)
		}
	})
}
