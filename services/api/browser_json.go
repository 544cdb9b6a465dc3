package api

import (
	"strconv"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// The results of reads and commits write their own JSON, because every page of an application has one.

func (r *readResult) AppendJSON(b []byte) []byte {
	b = r.appendFields(append(b, '{'))
	if r.Displaced {
		b = append(b, `,"displaced":true`...)
	}
	if r.Cookie != "" {
		b = appendString(b, `,"cookie":`, r.Cookie)
	}
	return append(b, '}')
}

func (r *commitResult) AppendJSON(b []byte) []byte {
	b = appendString(b, `{"outcome":`, string(r.Outcome))
	if r.Reason != "" {
		b = appendString(b, `,"reason":`, r.Reason)
	}
	b = appendString(b, `,"cookie":{"action":`, string(r.Cookie.Action))
	if r.Cookie.Value != "" {
		b = appendString(b, `,"value":`, r.Cookie.Value)
	}
	if r.Cookie.MaxAge != 0 {
		b = strconv.AppendInt(append(b, `,"maxAge":`...), int64(r.Cookie.MaxAge), 10)
	}
	b = append(b, '}')
	if len(r.Omitted) > 0 {
		b = appendMarshaled(append(b, `,"omitted":`...), r.Omitted)
	}
	b = r.appendFields(append(b, ','))
	return append(b, '}')
}

func (v *BrowserView) appendFields(b []byte) []byte {
	b = appendString(b, `"state":`, string(v.State))
	if v.Session != nil {
		b = v.Session.AppendJSON(append(b, `,"session":`...))
	}
	if v.Shared {
		b = append(b, `,"shared":true`...)
	}
	return appendString(b, `,"visit":`, v.Visit)
}

func appendString(b []byte, key, value string) []byte {
	return session.AppendString(append(b, key...), value)
}
