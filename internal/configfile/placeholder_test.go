package configfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPlaceholdersAreToldFromSecrets(t *testing.T) {
	t.Parallel()
	for _, value := range []string{
		"${SHOP_KEY}", `"${SHOP_KEY}"`, "${shop.key:dev}", "${KEY:-}", "shop-${KEY}", "$SHOP_KEY", "$key", "$env:KEY", "%SHOP_KEY%", "$(SHOP_KEY)",
		"$(openssl rand -hex 32)", "whsec_$(openssl rand -base64 32)", "`openssl rand -hex 32`", "{{ .Values.key | quote }}", "${{ secrets.KEY }}",
		"<API key>", "<no value>", "<path:secret/data/shop#key>", "#{KEY}#", "__KEY__", "ENC[AES256_GCM,data:Tr7o=,type:str]", "op://shop/sojourn/key", "null",
		"replace-this-with-32-random-bytes", "replace-this-too", "REPLACE_ME", "changeme", "a-key-for-a-first-try", "YOUR_KEY", "your-api-key-here",
		"...", "...   # a key with the scope import", "xxxx", "PASSWORD",
	} {
		assert.True(t, IsPlaceholder(value), value)
	}
	for _, value := range []string{
		"", "dev", "the-staffs-key", "9f86d081884c7d659a2feaa0c55ad015", "n4bQgYhMfWWaL+qgxVrQFaO/TxsC4Is0V1sFbDwCCgg=",
		"$uP3r5ecretXk29", "pa$$word-7Hq", "k${9#x!Q", "<Z8&u!p2>", "%a7!Lq%", "$2b$12$R9h/cIPz0gi.URNNX3kh2O", "changeItemsKey71", "nullable-7Hq2",
	} {
		assert.False(t, IsPlaceholder(value), value)
	}
}
