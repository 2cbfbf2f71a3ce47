package rabbit

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Dial opens an AMQP connection, and makes sure that it leads to the same cluster as the management API.
func (c *Client) Dial(ctx context.Context, vhost string) (*Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout())
	defer cancel()
	address, err := c.amqpURL(ctx)
	if err != nil {
		return nil, err
	}
	username, password, err := c.config.AMQPLogin()
	if err != nil {
		return nil, err
	}
	uri, err := amqp.ParseURI(address)
	if err != nil {
		return nil, errors.New("amqp_url cannot be parsed; give one such as amqp://host:5672")
	}
	conn, err := c.open(ctx, uri, vhost, &amqp.PlainAuth{Username: username, Password: password})
	if err != nil {
		c.knownListeners.Store(nil) // the port may have changed
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = c.timedOut()
		}
		// Not wrapped: a refused login must not pass for a refused queue.
		return nil, fmt.Errorf("connecting to %s: %s; check amqp_url and the login", address, err.Error())
	}

	// The verdict on a queue is worth nothing if another cluster's queue of that name is read.
	cluster, _ := conn.amqp.Properties["cluster_name"].(string)
	if err := c.checkCluster(ctx, vhost, address, cluster); err != nil {
		conn.Close()
		return nil, err
	}
	if c.config.AMQPUsesToken() {
		go c.renewToken(conn, password)
	}
	return conn, nil
}

// open stacks the layers: the socket, TLS, the pipeline, the frame filter and amqp091.
func (c *Client) open(ctx context.Context, uri amqp.URI, vhost string, login amqp.Authentication) (*Connection, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	if err != nil {
		return nil, err
	}
	conn := &Connection{socket: &meteredSocket{Conn: socket}, vhost: vhost, reread: &c.reread}
	release := context.AfterFunc(ctx, conn.Cut)
	defer release()

	conn.pipeline = &pipeline{Conn: conn.socket}
	if uri.Scheme == "amqps" {
		settings := cmp.Or(c.config.TLS.Config(), &tls.Config{})
		settings.ServerName = cmp.Or(settings.ServerName, uri.Host)
		secured := tls.Client(conn.socket, settings)
		if err := secured.Handshake(); err != nil {
			conn.Cut()
			return nil, err
		}
		conn.pipeline.Conn = secured
	}
	filter := newFrameFilter(conn.pipeline)
	conn.amqp, err = amqp.Open(filter, amqp.Config{
		Vhost:      vhost,
		SASL:       []amqp.Authentication{login},
		Heartbeat:  10 * time.Second,
		Locale:     "en_US",
		Properties: amqp.Table{"product": ConsumerTag, "connection_name": ConsumerTag},
	})
	if err != nil {
		conn.Cut()
		return nil, err
	}
	filter.frameSize.Store(int64(conn.amqp.Config.FrameSize))
	closed := conn.amqp.NotifyClose(make(chan *amqp.Error, 1))
	conn.closeReason = sync.OnceValue(func() *amqp.Error { return <-closed })
	return conn, nil
}

// amqpURL derives the address from the management URL, unless one is configured. An https URL gives
// amqps, so that the password is never sent in the clear by surprise.
func (c *Client) amqpURL(ctx context.Context) (string, error) {
	if c.config.AMQPURL != "" {
		return c.config.AMQPURL, nil
	}
	nodes, err := c.listeners(ctx, listeners.hasAMQP)
	if err != nil {
		return "", err
	}
	// The usual port is only for a broker that keeps its listeners to itself. Here it could be another broker's.
	if nodes.Listeners != nil && !nodes.hasAMQP() {
		return "", errors.New("the broker lists no AMQP listener, as while it starts; if that lasts, set amqp_url")
	}
	management := c.managementURL()
	if management.Scheme == "https" || nodes.port("amqp") == 0 && nodes.port("amqp/ssl") != 0 {
		return address("amqps", management.Hostname(), cmp.Or(nodes.port("amqp/ssl"), 5671)), nil
	}
	return address("amqp", management.Hostname(), cmp.Or(nodes.port("amqp"), 5672)), nil
}

func (c *Client) managementURL() *url.URL {
	parsed, _ := url.Parse(c.config.ManagementURL) // the configuration has checked it
	return parsed
}

func address(scheme, host string, port int) string {
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(port))
}

// renewToken hands each new token to an open connection, until that closes. With no new one in time it
// closes the connection: the broker would refuse its next step as if a permission were missing.
func (c *Client) renewToken(conn *Connection, inUse string) {
	closed := conn.amqp.NotifyClose(make(chan *amqp.Error, 1))
	_, expiry, _ := c.config.Token()
	for {
		wait := time.Second
		if !expiry.IsZero() {
			wait = min(wait, time.Until(expiry))
		}
		select {
		case <-closed:
			return
		case <-time.After(wait):
		}
		token, nextExpiry, err := c.config.Token()
		switch {
		case err == nil && token != inUse:
			if conn.amqp.UpdateSecret(token, "renewed") != nil {
				conn.Close()
			}
			inUse = token
			expiry = nextExpiry
		case !expiry.IsZero() && !time.Now().Before(expiry):
			conn.Close()
		}
	}
}
