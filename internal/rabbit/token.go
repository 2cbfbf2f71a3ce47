package rabbit

import (
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// authorize adds the login to a request, and returns when it expires, if it does.
func (c *Client) authorize(request *http.Request) (expiry time.Time, err error) {
	if c.config.BearerTokenFile == "" {
		username, password, err := c.config.Login()
		request.SetBasicAuth(username, password)
		return time.Time{}, err
	}
	token, expiry, err := c.config.Token()
	request.Header.Set("Authorization", "Bearer "+token)
	return expiry, err
}

const tokenCheckInterval = time.Second

// renewToken hands each new token to an open connection, until that closes. With no new one in time it
// closes the connection: the broker would refuse its next step as if a permission were missing.
func (c *Client) renewToken(conn *connection, inUse string) {
	if !c.config.AMQPUsesToken() {
		return
	}
	closed := conn.amqp.NotifyClose(make(chan *amqp.Error, 1))
	_, expiry, _ := c.config.Token()
	for {
		wait := tokenCheckInterval
		if !expiry.IsZero() {
			wait = min(wait, time.Until(expiry))
		}
		select {
		case <-closed:
			return
		case <-time.After(wait):
		}
		token, next, err := c.config.Token()
		switch {
		case err == nil && token != inUse:
			if conn.amqp.UpdateSecret(token, "renewed") != nil {
				conn.close()
			}
			inUse, expiry = token, next
		case !expiry.IsZero() && !time.Now().Before(expiry):
			conn.close()
		}
	}
}
