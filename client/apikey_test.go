package client_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sojourn-sessions/sojourn/client"
)

func TestTheKeyFollowsItsFileButNotIntoEmptiness(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "key")
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
	write("first\n")
	synctest.Test(t, func(t *testing.T) {
		var sent string
		c, err := client.New(client.Config{URL: "http://127.0.0.1", APIKeyFile: file, Transport: transport(func(r *http.Request) (*http.Response, error) {
			sent = r.Header.Get("Authorization")
			return fixed(204, nil, "")(r)
		})})
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct{ text, want string }{{"", "first"}, {"\ufeffsecond\r\n", "second"}, {"two\nlines", "second"}} {
			write(step.text)
			time.Sleep(time.Second)
			if err := c.Logout(t.Context(), "t"); err != nil || sent != "Bearer "+step.want {
				t.Errorf("after %q: sent %q, got %v", step.text, sent, err)
			}
		}
	})
}

func TestTwoBrowsersWithOneCookieGetDifferentLoginKeys(t *testing.T) {
	t.Parallel()
	c, _ := answering(t, dropped)
	first, second := c.LoginKey("planted", "ann", ""), c.LoginKey("planted", "ann", "")
	if first == second || len(first) < 22 {
		t.Errorf("got %q and %q", first, second)
	}
}
