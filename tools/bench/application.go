package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sojourn-sessions/sojourn/tools/bench/load"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

const (
	// browsers is the number of connections, and of the Django application's threads.
	browsers    = 32
	pageHeaders = " HTTP/1.1\r\nHost: localhost\r\nUser-Agent: " + referenceUserAgent + "\r\n"
)

// application is a framework's test application on one store, with the cookies of the users that have logged in to it.
type application struct {
	*stack.System
	store   string
	users   atomic.Int64
	writers []string
	readers unread
}

func (a *application) job(request func(buf []byte, i int) []byte) load.Job {
	return load.Job{Addr: a.Addr, Connections: browsers, Request: request}
}

// reads is a job of pages that pass the framework's login guard.
func (a *application) reads(cookie func(i int) string) load.Job {
	return a.job(func(buf []byte, i int) []byte {
		return append(appendCookie(append(buf, "GET /private"+pageHeaders...), cookie(i)), "\r\n"...)
	})
}

// writes is a job in which each page stores a new value, since a framework may skip saving an unchanged one.
func (a *application) writes() load.Job {
	return a.job(func(buf []byte, i int) []byte {
		buf = appendCookie(append(buf, "POST /set"+pageHeaders...), a.writer(i))
		return appendForm(buf, fmt.Sprintf("name=my_step&value=%d", time.Now().UnixMicro()))
	})
}

func (a *application) writer(i int) string { return a.writers[i%len(a.writers)] }

// logins is a job in which each request logs a new user in.
func (a *application) logins() load.Job {
	return a.job(func(buf []byte, _ int) []byte {
		form := fmt.Sprintf("username="+userFormat+"&password=secret", a.users.Add(1))
		return appendForm(append(buf, "POST /login"+pageHeaders...), form)
	})
}

// logIn returns the cookies of n new users.
func (a *application) logIn(ctx context.Context, n int) ([]string, error) {
	cookies := make([]string, n)
	job := a.logins()
	job.Count = n
	job.Answer = func(i int, answer *fasthttp.Response) error {
		pair, _, _ := strings.Cut(string(answer.Header.PeekCookie(stack.CookieName)), ";")
		_, cookies[i], _ = strings.Cut(pair, "=")
		if cookies[i] == "" {
			return errors.Join(errors.New("the login set no cookie"), load.Success(i, answer))
		}
		return nil
	}
	_, err := job.Run(ctx)
	return cookies, err
}

func appendCookie(buf []byte, cookie string) []byte {
	return append(append(append(buf, "Cookie: "+stack.CookieName+"="...), cookie...), "\r\n"...)
}

func appendForm(buf []byte, form string) []byte {
	return fmt.Appendf(buf, "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n%s", len(form), form)
}
