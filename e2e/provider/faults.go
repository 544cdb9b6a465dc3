package provider

import (
	"fmt"
	"time"
)

// Endpoint names one of the provider's endpoints.
type Endpoint string

const (
	Discovery     Endpoint = "discovery"
	Authorization Endpoint = "authorization"
	Token         Endpoint = "token"
	Userinfo      Endpoint = "userinfo"
	JWKS          Endpoint = "jwks"
	EndSession    Endpoint = "end_session"
)

// Grant is the grant_type of a token request.
type Grant string

const (
	CodeGrant    Grant = "authorization_code"
	RefreshGrant Grant = "refresh_token"
)

// Stage says whether a request is held before or after the provider has processed it.
type Stage string

const (
	Before Stage = "before"
	After  Stage = "after" // a refresh token has been rotated, but the client does not know yet
)

// Delay makes each request wait before it is processed. Zero ends the delay.
func (p *Provider) Delay(endpoint Endpoint, delay time.Duration) {
	p.setFault(endpoint, object{"delayMs": delay.Milliseconds()})
}

// Fail answers each request with this status and OAuth error code, without processing it. An empty code gives
// a body that is not JSON. Held requests fail too when they are released, even those that were processed.
// A description may follow the code, after ": ".
func (p *Provider) Fail(endpoint Endpoint, status int, code string) {
	p.setFault(endpoint, object{"status": status, "error": code})
}

// Recover undoes Fail.
func (p *Provider) Recover(endpoint Endpoint) { p.Fail(endpoint, 0, "") }

// Hold makes each request wait for Release.
func (p *Provider) Hold(endpoint Endpoint, stage Stage) { p.setFault(endpoint, object{"hold": stage}) }

// Release lets the held requests continue, even those whose client has gone, and holds no more.
func (p *Provider) Release(endpoint Endpoint) { p.call("release", object{"name": endpoint}, nil) }

// Held returns how many requests are being held.
func (p *Provider) Held(endpoint Endpoint) (n int) {
	p.call("held", object{"name": endpoint}, &n)
	return n
}

// AwaitHeld waits until at least n requests are being held.
func (p *Provider) AwaitHeld(endpoint Endpoint, n int) {
	for deadline := time.Now().Add(timeout); p.Held(endpoint) < n; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.fail(fmt.Errorf("the provider holds %d %s requests, not %d", p.Held(endpoint), endpoint, n))
		}
	}
}

func (p *Provider) setFault(endpoint Endpoint, fields object) {
	p.call("fault", object{"name": endpoint, "set": fields}, nil)
}

// Counts are the requests that have arrived, including held and failed ones.
type Counts struct {
	Total     int // includes the login pages, but not the control interface
	Endpoints map[Endpoint]int
	Grants    map[Grant]int
}

// Counts returns the counts since the start.
func (p *Provider) Counts() (counts Counts) {
	p.call("counts", nil, &counts)
	return counts
}
