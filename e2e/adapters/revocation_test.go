//go:build adapters

package adapters

var stopImpersonating = postPage("/stop-impersonating")

func impersonatePage(user string) page { return postPage("/impersonate").with("username", user) }
