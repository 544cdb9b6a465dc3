//go:build adapters

package adapters

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// scenario is a visit that compareWithStock plays on both stores.
type scenario struct {
	name  string
	needs feature
	play  func(*recorder)
}

var (
	mePage      = getPage("/me")
	privatePage = getPage("/private")
	logoutPage  = postPage("/logout")
	changeID    = postPage("/change-id")
	notePage    = setPage("my_note", "1")
)

func textOfSize(size int) string { return `"` + strings.Repeat("x", size) + `"` }

var scenarios = []scenario{
	{name: "guest", play: func(r *recorder) {
		b := r.newcomer()
		r.step("plain page", b, getPage("/plain"))
		r.step("read", b, mePage)
		r.step("private page", b, privatePage)
		r.step("remove nothing", b, removePage("my_note"))
		r.step("logout", r.newcomer(), logoutPage)
		r.step("destroy", r.newcomer(), postPage("/destroy"))
		r.step("wrong password", r.newcomer(), loginPage("alice").with("password", "wrong"))
		r.step("login", r.newcomer(), loginPage("alice"))
	}},
	{name: "visitor", play: func(r *recorder) {
		b := r.newcomer()
		r.step("first write", b, notePage)
		r.step("plain page", b, getPage("/plain"))
		r.step("read", b, mePage)
		r.step("same write", b, notePage)
		r.step("other write", b, setPage("my_note", "2"))
		r.step("wrong password", b, loginPage("alice").with("password", "wrong"))
		r.step("remove the last value", b, removePage("my_note"))
		r.step("write again", b, notePage)
		r.step("logout", b, logoutPage)
	}},
	{name: "values", play: func(r *recorder) {
		for _, value := range []string{`"zoë <b>\"😀\"\n\u0000"`, `""`, "0", "-1.5", "4102444800000", "false", "null", "[]", `{"a":[null,{}]}`,
			`{"$json":"1"}`, `{"$django":null}`, `{"@type":"serialized","value":"AAAA"}`, `"sojourn-sealed(a)"`} {
			r.step(value, r.user("alice"), setPage("my_value", value))
		}
		r.step("odd name", r.user("alice"), setPage("my_a:b.c é/", "1"))
		r.step("long name", r.user("alice"), setPage("my_"+strings.Repeat("n", 300), "1"))
		b := r.user("alice")
		b.open(setPage("my_list", "[1]")).Want(204)
		r.step("change in place", b, page{"/append", setPage("my_list", "2").form})
	}},
	{name: "big values", play: func(r *recorder) {
		b := r.visitor()
		r.step("50 kB", b, setPage("my_big", textOfSize(50_000)))
		r.step("login", b, loginPage("alice"))
		r.step("change of id", b, changeID)
		r.step("logout", b, logoutPage)
		r.step("100 kB", r.user("alice"), setPage("my_big", textOfSize(100_000)))
		r.step("40 levels", r.user("alice"), setPage("my_deep", strings.Repeat("[", 40)+strings.Repeat("]", 40)))
	}},
	{name: "login", play: func(r *recorder) {
		b := r.visitor()
		old := *b
		r.step("login", b, loginPage("alice"))
		r.step("plain page", b, getPage("/plain"))
		r.step("private page", b, privatePage)
		r.step("write", b, notePage)
		r.step("remove", b, removePage("my_cart"))
		r.step("wrong password", b, loginPage("alice").with("password", "wrong"))
		r.step("old cookie", &old, privatePage)
	}},
	{name: "second login", play: func(r *recorder) {
		b := r.user("alice")
		old := *b
		r.step("login", b, loginPage("alice"))
		r.step("old cookie", &old, privatePage)
	}},
	{name: "another user", play: func(r *recorder) {
		b := r.user("alice")
		old := *b
		r.step("login", b, loginPage("bob"))
		r.step("old cookie", &old, privatePage)
	}},
	{name: "two devices", play: func(r *recorder) {
		laptop, phone := r.user("alice"), r.user("alice")
		laptop.open(notePage).Want(204)
		r.step("after the other's write", phone, privatePage)
		laptop.open(logoutPage).Want(204)
		r.step("after the other's logout", phone, privatePage)
	}},
	{name: "logout", play: func(r *recorder) { playEnding(r, logoutPage) }},
	{name: "logout and write", play: func(r *recorder) { playEnding(r, logoutAndSetPage("my_flash", "1")) }},
	{name: "destroy", play: func(r *recorder) { playEnding(r, postPage("/destroy")) }},
	{name: "change of id", play: func(r *recorder) {
		b := r.user("alice")
		old := *b
		r.step("change", b, changeID)
		r.step("write", b, notePage)
		r.step("old cookie", &old, privatePage)
		r.step("logout", b, logoutPage)
	}},
	{name: "session id", needs: features.sessionID, play: func(r *recorder) {
		b, last := r.visitor(), ""
		for _, p := range []page{mePage, notePage, loginPage("alice"), setPage("my_note", "2"), changeID, logoutAndSetPage("my_flash", "1")} {
			last = string(b.send(getPage("/id")).Want(200).Body)
			b.open(p)
			r.noteFact("after "+p.path, "body", fmt.Sprint("same id: ", last == string(b.send(getPage("/id")).Want(200).Body)))
		}
	}},
	{name: "own lifetime", needs: features.sessionLifetime, play: func(r *recorder) {
		b := r.user("alice")
		r.step("an hour", b, timeoutPage("3600"))
		r.step("write", b, notePage)
		r.step("90 days", b, timeoutPage("7776000"))
		r.step("read", b, mePage)
		r.step("change of id", b, changeID)
		r.step("second login", b, loginPage("alice"))
		r.step("zero", b, timeoutPage("0"))
		r.step("negative", r.user("alice"), timeoutPage("-1"))
		r.step("newcomer", r.newcomer(), timeoutPage("3600"))
		b = r.visitor()
		r.step("with the login", b, loginPage("alice").with("seconds", "7776000"))
		r.step("another user", b, loginPage("bob"))
		b = r.visitor()
		b.open(timeoutPage("3600")).Want(204)
		r.step("before the login", b, loginPage("alice"))
	}},
	{name: "remember me", needs: features.rememberMe, play: func(r *recorder) {
		b := r.visitor()
		r.step("login", b, loginPage("alice").with("remember", "true"))
		b.token = ""
		r.step("browser restarted", b, privatePage)
		r.step("write", b, notePage)
		r.step("unknown session cookie", b.withCookies("unknown"), privatePage)
		r.step("visitor's session cookie", b.withCookies(r.visitor().token), privatePage)
		r.step("logout", b, logoutPage)
	}},
	{name: "impersonation", needs: features.impersonation, play: func(r *recorder) {
		b := r.user("alice")
		r.step("stop before the start", b, stopImpersonating)
		r.step("start", b, impersonatePage("bob"))
		r.step("write", b, notePage)
		r.step("change of id", b, changeID)
		r.step("stop", b, stopImpersonating)
		r.step("start again", b, impersonatePage("carol"))
		r.step("logout", b, logoutPage)
		r.step("stop after the logout", b, stopImpersonating)
	}},
	{name: "crash", play: func(r *recorder) { playChanges(r, "crash") }},
	{name: "redirect", play: func(r *recorder) { playChanges(r, "redirect") }},
	{name: "HEAD", play: func(r *recorder) {
		head := func(name string, b *browser, p page) {
			request := b.request(p)
			request.Method = http.MethodHead
			r.note(name, b, b.client().Do(request))
		}
		head("newcomer", r.newcomer(), mePage)
		head("visitor", r.visitor(), privatePage)
		head("user", r.user("alice"), privatePage)
	}},
	{name: "stream", play: func(r *recorder) {
		r.step("newcomer", r.newcomer(), streamPage("my_note", "1"))
		r.step("user", r.user("alice"), streamPage("my_note", "1"))
	}},
	{name: "late", play: func(r *recorder) {
		for _, late := range []page{mePage, notePage, changeID, logoutPage} {
			for _, first := range []page{setPage("my_first", "1"), loginPage("bob"), changeID, logoutPage} {
				b := r.user("alice")
				finish := r.app.holds.holdAndTry(b, late)
				b.open(first).Want(204)
				answer, _ := finish() // one that breaks off has the status 0
				r.note(late.path+" after "+first.path, b, answer)
			}
		}
	}},
	{name: "double click", play: func(r *recorder) {
		b := r.visitor()
		second := *b
		b.open(loginPage("alice")).Want(204)
		r.step("second click", &second, loginPage("alice"))
		r.step("first click's cookie", b, privatePage)
	}},
	{name: "odd cookies", play: func(r *recorder) {
		alice, bob, visitor, ended := r.user("alice").token, r.user("bob").token, r.visitor().token, r.user("alice")
		ended.send(logoutPage).Want(204)
		for _, odd := range [][2]string{
			{"empty", "session="},
			{"no value", "session"},
			{"unknown", "session=unknown"},
			{"bad escape", "session=%"},
			{"not ASCII", "session=zoë"},
			{"3 kB", "session=" + strings.Repeat("x", 3000)},
			{"cut short", "session=" + alice[:len(alice)-4]},
			{"quoted", `session="` + alice + `"`},
			{"spaces", "a=1 ;  session=" + alice + " ; b=2"},
			{"no spaces", "a=1;session=" + alice + ";b=2"},
			{"comma", "a=1, session=" + alice},
			{"other case", "Session=" + alice},
			{"longer name", "my_session=" + alice},
			{"inside a value", "a=session=" + alice},
			{"percent-encoded", fmt.Sprintf("session=%%%X%s", alice[0], alice[1:])},
			{"beside JSON", `a={"b": [1, 2]}; session=` + alice},
			{"beside an open quote", `a="b; session=` + alice},
			{"beside a nameless one", "a; =b; ; session=" + alice},
			{"beside text that is not ASCII", "a=zoë; session=" + alice},
			{"twice", "session=" + alice + "; session=" + alice},
			{"two users", "session=" + alice + "; session=" + bob},
			{"ended before live", "session=" + ended.token + "; session=" + alice},
			{"live before ended", "session=" + alice + "; session=" + ended.token},
			{"visitor before user", "session=" + visitor + "; session=" + alice},
			{"user before visitor", "session=" + alice + "; session=" + visitor},
		} {
			b := r.newcomer()
			request := b.request(mePage)
			request.Header["Cookie"] = odd[1]
			answer := b.client().Do(request)
			facts := answerFacts(answer)
			facts["user"], facts["values"] = describeSession(answer)
			r.observations = append(r.observations, observation{odd[0], facts})
		}
		r.step("write with an unknown one", r.newcomer().withCookies("unknown"), notePage)
		r.step("login with an unknown one", r.newcomer().withCookies("unknown"), loginPage("alice"))
		r.step("logout with an unknown one", r.newcomer().withCookies("unknown"), logoutPage)
	}},
}

// playEnding ends a login with a page, and then uses a copy of the cookie from before.
func playEnding(r *recorder, ending page) {
	b := r.user("alice")
	old := b.token
	r.step("end", b, ending)
	r.step("old cookie", b.withCookies(old), privatePage)
	r.step("write with the old cookie", b.withCookies(old), notePage)
	r.step("end with the old cookie", b.withCookies(old), ending)
	r.step("next login", b, loginPage("alice"))
}

// playChanges follows each kind of change with a crash or a redirect.
func playChanges(r *recorder, then string) {
	r.step("first write", r.newcomer(), notePage.then(then))
	r.step("write", r.user("alice"), notePage.then(then))
	r.step("newcomer's login", r.newcomer(), loginPage("alice").then(then))
	r.step("login", r.visitor(), loginPage("alice").then(then))
	r.step("second login", r.user("alice"), loginPage("alice").then(then))
	r.step("another user", r.user("alice"), loginPage("bob").then(then))
	r.step("change of id", r.user("alice"), changeID.then(then))
	r.step("logout", r.user("alice"), logoutPage.then(then))
}

// expiryScenarios wait for a lifetime of shortSeconds to pass. Their browsers keep a cookie that has expired, as a thief would.
var expiryScenarios = []scenario{
	{name: "short lifetime with reads", play: func(r *recorder) { playExpiry(r, func(int) page { return mePage }) }},
	{name: "short lifetime with plain pages", play: func(r *recorder) { playExpiry(r, func(int) page { return getPage("/plain") }) }},
	{name: "short lifetime with writes", play: func(r *recorder) {
		playExpiry(r, func(i int) page { return setPage("my_count", strconv.Itoa(i)) })
	}},
}

// playExpiry opens pages for longer than the lifetime, and then does nothing for as long.
func playExpiry(r *recorder, nextPage func(i int) page) {
	const lifetime, margin = shortSeconds * time.Second, 2 * time.Second
	b, lastBegan := r.newcomer(), time.Now()
	b.open(loginPage("alice").with("seconds", strconv.Itoa(shortSeconds))).Want(204)
	noteUser := func(step string) {
		user, _ := describeSession(b.send(mePage))
		r.noteFact(step, "user", user)
	}
	inTime := func(request func()) {
		began := time.Now()
		request()
		r.tooSlow = r.tooSlow || time.Since(lastBegan) > lifetime/2
		lastBegan = began
	}
	for i, end := 0, time.Now().Add(lifetime+margin); time.Now().Before(end) && !r.tooSlow; i++ {
		time.Sleep(time.Second / 2)
		inTime(func() { b.open(nextPage(i)) })
	}
	inTime(func() { noteUser("in use") })
	if !r.tooSlow {
		time.Sleep(lifetime + margin)
		noteUser("left alone")
	}
}
