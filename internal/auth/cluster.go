package auth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/keypair"
)

// Cluster is the Kubernetes cluster in which this process runs. The zero value is none.
type Cluster struct {
	Addr string // of its API server
	Dir  string // holds the pod's token and ca.crt
}

// InCluster returns the cluster that Kubernetes names in a pod's environment.
func InCluster(dir string) Cluster {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return Cluster{}
	}
	return Cluster{Addr: net.JoinHostPort(host, port), Dir: dir}
}

// isAPIServer reports whether an issuer is named by the Kubernetes API's own address, which only a pod can reach.
func isAPIServer(issuerURL string) bool {
	return strings.HasPrefix(issuerURL, "https://kubernetes.default")
}

// fetchKeys returns the keys that sign ServiceAccount tokens. own is false if the issuer is not this cluster.
//
// The API server gives its keys only to a caller with a token, which must reach no other host. So
// this follows neither the discovery document, nor a redirect, nor a proxy setting.
func (c Cluster) fetchKeys(ctx context.Context, issuerURL string) (_ *keySet, own bool, _ error) {
	token, ownIssuer, err := c.identity()
	switch meansCluster := isAPIServer(issuerURL); {
	case ownIssuer != issuerURL && !meansCluster:
		return nil, false, nil
	case err != nil:
		return nil, true, err
	case ownIssuer != issuerURL:
		return nil, true, fmt.Errorf("this cluster calls itself %q, and the keys file must spell it the same", ownIssuer)
	}
	var authorities *x509.CertPool
	if authorities, err = keypair.ReadAuthorities(filepath.Join(c.Dir, "ca.crt")); err != nil {
		return nil, true, err
	}
	client := &http.Client{
		Transport: documentTransport{&http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true,
		}},
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return errors.New("the Kubernetes API answered with a redirect")
		},
	}
	keys, err := getKeys(ctx, client, "https://"+c.Addr+"/openid/v1/jwks", http.Header{"Authorization": {"Bearer " + token}})
	return keys, true, err
}

// identity returns the pod's own token and its issuer. It reads the file anew, because the kubelet renews it.
func (c Cluster) identity() (token, issuerURL string, err error) {
	if c.Addr == "" {
		return "", "", errors.New("only a pod of that cluster can reach it, and KUBERNETES_SERVICE_HOST is not set")
	}
	if token, err = configfile.Secret(filepath.Join(c.Dir, "token")); err != nil {
		return "", "", fmt.Errorf("this pod needs its own ServiceAccount token (automountServiceAccountToken): %w", err)
	}
	claims, ok := readClaims(token)
	if !ok {
		return "", "", fmt.Errorf("the token in %s is not a JWT", c.Dir)
	}
	return token, claims.Issuer, nil
}
