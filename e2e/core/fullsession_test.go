package core

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestNoStoredValueKeepsABrowserFromLoggingIn(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		app := shop(t, api)
		manyKeys := object{"shop:draft": "the largest"}
		for i := range 254 {
			manyKeys["shop:"+strconv.Itoa(i)] = 1
		}
		for _, stored := range []object{{"shop:draft": strings.Repeat("x", 63<<10)}, manyKeys} {
			for _, name := range []string{"login", "renew"} {
				stored["shop:cart"] = []int{1}
				visitor := app.commit(view{}, intent("save", object{"set": stored}))
				item := intent(name, object{"set": object{"shop:user": strings.Repeat("u", 2<<10)}})
				if name == "login" {
					item["userId"] = "alice"
				}
				result := app.commit(visitor.view, item)
				require.Equal(t, "saved", result.Outcome)
				assert.Equal(t, []string{"shop:draft"}, result.Omitted)
				assert.Len(t, result.Session.Attributes, len(stored))
				assert.Equal(t, "[1]", result.Session.Attributes["shop:cart"])
			}
		}
	})
}

func TestATokenCountsInsideExpressSessionsEnvelope(t *testing.T) {
	t.Parallel()
	app := shop(t, standalone(t).API())
	token := app.login()
	for cookie, want := range map[string]string{"s:" + token + ".c2ln": "user", "s%3A" + token + ".c2%2Bn": "user", "s:" + withWrongSecret(token) + ".c2ln": "none"} {
		assert.Equal(t, want, app.read(cookie).State)
	}
}
