// Command load sends logins, validations and logouts to a Sojourn from inside a cluster, where
// requests pass through the Service as an application's do. A request that gets 503 or no answer is
// repeated until it has a verdict. Twice a second the command prints how many verdicts it got, how many
// were wrong, and the longest that one client has spent without a verdict, in all. It prints each wrong verdict.
// With -login it logs one user in instead, and prints the status. With -provider it is an OpenID provider for the gateway.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

var (
	url      = flag.String("url", "", "the API's base URL")
	apiKey   = flag.String("api-key", "", "a key with the scopes write and validate")
	duration = flag.Duration("duration", 10*time.Minute, "when to stop")

	verdicts, wrong atomic.Int64
)

type client struct {
	http *http.Client
	gap  atomic.Int64 // the time without a verdict, as a time.Duration
}

func main() {
	flag.Parse()
	if *providerURL != "" {
		log.Fatal(serveProvider())
	}
	if *user != "" {
		if err := logIn(); err != nil {
			log.Fatal(err)
		}
		return
	}
	var clients []*client
	// Some clients keep their connections, and some open one for each request.
	for i, keepAlive := range []bool{true, true, true, false} {
		c := &client{http: &http.Client{Timeout: 4 * time.Second, Transport: &http.Transport{DisableKeepAlives: !keepAlive}}}
		clients = append(clients, c)
		go c.visit(fmt.Sprintf(`{"userId": "load-%d"}`, i))
	}
	for end := time.Now().Add(*duration); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
		var gap time.Duration
		for _, c := range clients {
			gap = max(gap, time.Duration(c.gap.Load()))
		}
		fmt.Printf("verdicts %d wrong %d gap %d ms\n", verdicts.Load(), wrong.Load(), gap.Milliseconds())
	}
}

// visit keeps one session throughout, and logs others in and out. The first and the latest of those must stay ended.
func (c *client) visit(login string) {
	kept, firstEnded := c.create(login), c.create(login)
	c.send(http.MethodDelete, firstEnded, http.StatusNoContent)
	for range time.Tick(100 * time.Millisecond) {
		token := c.create(login)
		c.send(http.MethodGet, token, http.StatusOK)
		c.send(http.MethodDelete, token, http.StatusNoContent)
		c.send(http.MethodGet, token, http.StatusNotFound)
		c.send(http.MethodGet, firstEnded, http.StatusNotFound)
		c.send(http.MethodGet, kept, http.StatusOK)
	}
}

func (c *client) create(login string) string {
	var created struct{ Token string }
	_ = json.Unmarshal(c.insist(http.MethodPost, "/v1/sessions", "", login, http.StatusCreated), &created) // without a token, the next verdict is wrong
	return created.Token
}

func (c *client) send(method, token string, want int) {
	c.insist(method, "/v1/session", token, "", want)
}

// insist repeats a request until it has a verdict, and counts that.
func (c *client) insist(method, path, token, body string, want int) []byte {
	for {
		started := time.Now()
		status, answer, err := exchange(c.http, method, path, token, body)
		if err == nil && status != http.StatusServiceUnavailable {
			verdicts.Add(1)
			if status != want {
				wrong.Add(1)
				fmt.Printf("%s %s got %d, not %d\n", method, path, status, want)
			}
			return answer
		}
		time.Sleep(50 * time.Millisecond)
		c.gap.Add(int64(time.Since(started)))
	}
}

func exchange(client *http.Client, method, path, token, body string) (status int, answer []byte, err error) {
	request, err := http.NewRequest(method, *url+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+*apiKey)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Session-Token", token)
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}
