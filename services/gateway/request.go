package gateway

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// isSubresource reports whether a browser says that it is fetching something other than a page, such as an image or a script's data.
func isSubresource(r *http.Request) bool {
	return !slices.Contains([]string{"", "document", "iframe", "frame"}, r.Header.Get("Sec-Fetch-Dest")) && r.Header.Get("Sec-Fetch-Mode") != "navigate"
}

// wantsPage is false for a request whose answer no person will see.
func wantsPage(r *http.Request) bool {
	accept := r.Header.Get("Accept")
	wantsData := !strings.Contains(accept, "text/html") && (strings.Contains(accept, "json") || strings.Contains(accept, "event-stream"))
	isSocket := r.Header.Get("Upgrade") != "" || r.Header.Get("Sec-Websocket-Key") != "" // Traefik leaves Upgrade out of a check
	return !isSubresource(r) && !wantsData && !isSocket && r.Header.Get("X-Requested-With") != "XMLHttpRequest"
}

// isRepeatable reports whether the browser's request would be the same after a trip through the provider.
func isRepeatable(r *http.Request) bool {
	method := cmp.Or(r.Header.Get("X-Forwarded-Method"), r.Method)
	return method == http.MethodGet || method == http.MethodHead
}

func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // the listener is TCP
	return peer.Addr().Unmap().WithZone("")
}

func (g *Gateway) isTrustedProxy(address netip.Addr) bool {
	return slices.ContainsFunc(g.TrustedProxies, func(proxies netip.Prefix) bool { return proxies.Contains(address) })
}

// clientAddress believes a trusted proxy's X-Real-IP, or else the last entry of X-Forwarded-For that is not a trusted proxy.
func (g *Gateway) clientAddress(r *http.Request) string {
	address := peerOf(r)
	hops := strings.Split(cmp.Or(r.Header.Get("X-Real-Ip"), strings.Join(r.Header.Values("X-Forwarded-For"), ",")), ",")
	for _, hop := range slices.Backward(hops) {
		hop = strings.TrimSpace(hop)
		earlier, err := netip.ParseAddr(hop)
		if withPort, portErr := netip.ParseAddrPort(hop); portErr == nil {
			earlier, err = withPort.Addr(), nil
		}
		if err != nil || !g.isTrustedProxy(address) {
			break
		}
		address = earlier.Unmap().WithZone("")
	}
	return address.String()
}

// isStream reports whether a request is meant to stay open.
func isStream(r *http.Request) bool {
	return r.Header.Get("Upgrade") != "" || strings.Contains(r.Header.Get("Accept"), "text/event-stream")
}
