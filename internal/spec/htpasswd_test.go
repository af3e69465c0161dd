package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const secretHash = "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ="

func TestAPasswordFileIsReadAsPeopleSaveIt(t *testing.T) {
	const plain = "ann:" + secretHash + "\nzoë:" + secretHash + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)

	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(plain, "\n", "\r"),
		"a BOM":            "\ufeff" + plain,
		"UTF-16":           utf16,
		"no last line end": strings.TrimSpace(plain),
		"comments":         "# The team\n\n" + strings.ReplaceAll(plain, "\n", ":since May\n  # Gone\n"),
		"spaces":           " " + strings.NewReplacer("\n", " \t\n", ":", " : ").Replace(plain),
	} {
		clean, err := cleanPasswords([]byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, plain, string(clean), name)
	}
}

func TestEachBadLineOfAPasswordFileIsNamedAndNotQuoted(t *testing.T) {
	_, err := cleanPasswords([]byte(strings.Join([]string{
		"ann:" + secretHash, "ann:" + secretHash, "bob:$2y$05$hunter2", "cy:$apr1$hunter2", "di:hunter2", "hunter2", "ed:{SHA}hunter2",
		"zo\xeb:" + secretHash,
	}, "\r\n")))
	assert.EqualError(t, err, "line 2 repeats the user of line 1; "+
		"line 3 has a bcrypt hash, but Envoy can check only {SHA}; "+
		"line 4 has an MD5 hash, but Envoy can check only {SHA}; "+
		"line 5 has a password in another form, but Envoy can check only {SHA}; "+
		"line 6 is not user:hash; "+
		"line 7 has a {SHA} hash that is not 28 characters of base64; "+
		"line 8 has a user's name that is not in UTF-8; "+
		`set a password with "htpasswd -s FILE USER"`)
}
