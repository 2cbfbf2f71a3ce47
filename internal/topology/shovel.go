package topology

import (
	"encoding/json"
	"net/url"
	"strings"
)

// Shovel is where a shovel delivers. It publishes to a queue through the default exchange, so under that queue's name.
type Shovel struct {
	Queue string `json:"dest-queue"`
	// URI is one or several. It may hold a password.
	URI json.RawMessage `json:"dest-uri"`
}

// Into returns the vhost of its queue. local is false where it has none, or names another host.
func (s Shovel) Into(own string) (vhost string, local bool) {
	uris := []string{""}
	if json.Unmarshal(s.URI, &uris[0]) != nil && (json.Unmarshal(s.URI, &uris) != nil || len(uris) == 0) {
		return own, s.Queue != ""
	}
	u, err := url.Parse(uris[0])
	if err != nil {
		return own, s.Queue != ""
	}
	if vhost = strings.TrimPrefix(u.Path, "/"); vhost == "" {
		vhost = "/"
	}
	return vhost, s.Queue != "" && (u.Hostname() == "" || u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1")
}
