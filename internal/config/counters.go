package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"gopkg.in/yaml.v3"
)

// Counters says where the broker's own dead-letter counters are read.
type Counters struct {
	Enabled bool `yaml:"enabled"`
	// URLs is empty where the nodes are to be found.
	URLs []Endpoint `yaml:"urls"`
}

// Endpoint is the address of a Prometheus plugin's metrics, and a login that serves it alone.
type Endpoint struct {
	URL, Username string
	password      Secret
}

// Password is "" where there is no login.
func (e Endpoint) Password() string { return e.password.reveal() }

// maxEndpoints is far more than a cluster has nodes.
const maxEndpoints = 32

func (d *decoder) endpoints(node *yaml.Node, path string, into *[]Endpoint) error {
	if node.Kind != yaml.SequenceNode || len(node.Content) > maxEndpoints {
		return d.fail(node, path, fmt.Errorf("must be a list of up to %d URLs, one for each node, such as ['http://rabbit-1:15692']", maxEndpoints))
	}
	*into = make([]Endpoint, len(node.Content))
	for i, item := range node.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		var text string
		if err := d.value(item, at, reflect.ValueOf(&text).Elem()); err != nil {
			return err
		}
		endpoint, err := parseEndpoint(text)
		if err != nil {
			return d.fail(item, at, err)
		}
		(*into)[i] = endpoint
	}
	return nil
}

func parseEndpoint(text string) (Endpoint, error) {
	u, err := parseURL(text, "", "http", "https")
	if err != nil {
		return Endpoint{}, errors.New("must be a URL such as http://rabbit-1:15692; percent-encode special characters in a password")
	}
	password, _ := u.User.Password()
	prefix := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/metrics")
	return Endpoint{u.Scheme + "://" + u.Host + prefix + "/metrics", u.User.Username(), newSecret(password)}, nil
}

// override replaces the URLs with a list that is separated by commas or white space, unless that is empty.
func (c *Counters) override(list string) error {
	texts := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(texts) == 0 {
		return nil
	}
	if len(texts) > maxEndpoints {
		return fmt.Errorf("has more than the limit of %d URLs; give one for each node", maxEndpoints)
	}
	c.URLs = nil
	for i, text := range texts {
		// A comma in a password cuts its URL in two, and the first half must not pass for a host and a port.
		if !strings.Contains(text, "://") {
			return fmt.Errorf("URL %d has no http:// or https://; write a comma in a password as %%2C", i+1)
		}
		endpoint, err := parseEndpoint(text)
		if err != nil {
			return fmt.Errorf("URL %d %w", i+1, err)
		}
		c.URLs = append(c.URLs, endpoint)
	}
	return nil
}
