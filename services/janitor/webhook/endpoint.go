// Package webhook posts the events of the log to HTTP endpoints, as Standard Webhooks specifies.
package webhook

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Endpoint is one entry of the webhooks file. Its URL may hold a secret, so no error shows it.
type Endpoint struct {
	Name       string           `yaml:"name"`
	URL        string           `yaml:"url"`
	SecretFile string           `yaml:"secretFile"`
	Realm      string           `yaml:"realm"` // empty for all
	Types      configfile.Words `yaml:"types"`
}

// ReadFile returns the webhooks in a YAML list of name, url, secretFile, realm and types.
func ReadFile(path string) ([]Endpoint, error) {
	text, err := configfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the webhooks: %w", err)
	}
	var webhooks []Endpoint
	err = configfile.List(text, []string{"name", "url", "secretFile", "realm", "types"}, func(w Endpoint) error {
		w.Name, w.URL, w.Realm = strings.TrimSpace(w.Name), strings.TrimSpace(w.URL), strings.TrimSpace(w.Realm)
		if slices.ContainsFunc(webhooks, func(other Endpoint) bool { return other.Name == w.Name }) {
			return fmt.Errorf("an earlier entry is also named %s", w.Name)
		}
		webhooks = append(webhooks, w)
		return w.check()
	})
	if err != nil {
		return nil, fmt.Errorf("cannot use the webhooks in %s: %w", path, err)
	}
	return webhooks, nil
}

func (w *Endpoint) check() error {
	if err := session.ValidateName(w.Name); err != nil {
		return err
	}
	if err := session.ValidateRealm(w.Realm); w.Realm != "" && err != nil {
		return err
	}
	if u, err := url.Parse(w.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("url must begin with http:// or https:// and name a host")
	}
	if err := session.Types(w.Types).Validate(); err != nil {
		return err
	}
	if w.SecretFile == "" || strings.HasPrefix(w.SecretFile, secretPrefix) {
		return errors.New("secretFile must be the path of a file that holds the secret")
	}
	_, err := readSecrets(w.SecretFile)
	return err
}
