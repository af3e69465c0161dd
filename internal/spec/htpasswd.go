package spec

import (
	"crypto/sha1" //nolint:gosec // Envoy knows no other hash.
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// PasswordFile is an htpasswd file.
const PasswordFile FileKind = "passwords"

const (
	maxPasswordFileSize = 256 << 10
	maxPasswordProblems = 10
	sha1Scheme          = "{SHA}"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// cleanPasswords returns an htpasswd file in the one form that Envoy reads. Its error names lines, and quotes none.
// A file with no user is valid: otherwise the last good content would stay in service when the last user is removed.
func cleanPasswords(content []byte) ([]byte, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return nil, errors.New("it is not text")
	}

	var clean []byte
	var problems []string
	lineOf := map[string]int{}
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		user, rest, _ := strings.Cut(line, ":")
		hash, _, _ := strings.Cut(rest, ":") // nginx allows a comment as a third field.
		user = strings.TrimSpace(user)
		hash = strings.TrimSpace(hash)

		if problem := passwordProblem(user, hash, lineOf[user]); problem != "" {
			problems = append(problems, fmt.Sprintf("line %d %s", i+1, problem))
		}
		lineOf[user] = i + 1
		clean = fmt.Appendf(clean, "%s:%s\n", user, hash)
	}

	if len(problems) == 0 {
		return clean, nil
	}
	if len(problems) > maxPasswordProblems {
		problems = append(problems[:maxPasswordProblems], fmt.Sprintf("%d more lines are wrong", len(problems)-maxPasswordProblems))
	}
	return nil, fmt.Errorf(`%s; set a password with "htpasswd -s FILE USER"`, strings.Join(problems, "; "))
}

func passwordProblem(user, hash string, earlierLine int) string {
	encoded, isSHA1 := strings.CutPrefix(hash, sha1Scheme)
	sum, err := base64.StdEncoding.Strict().DecodeString(encoded)
	switch {
	case user == "" || hash == "":
		return "is not user:hash"
	case !utf8.ValidString(user):
		return "has a user's name that is not in UTF-8"
	case earlierLine != 0:
		return fmt.Sprintf("repeats the user of line %d", earlierLine)
	case !isSHA1:
		return "has " + describeHash(hash) + ", but Envoy can check only " + sha1Scheme
	case err != nil || len(sum) != sha1.Size:
		return "has a " + sha1Scheme + " hash that is not 28 characters of base64"
	}
	return ""
}

func describeHash(hash string) string {
	switch {
	case strings.HasPrefix(hash, "$2"):
		return "a bcrypt hash"
	case strings.HasPrefix(hash, "$apr1$"):
		return "an MD5 hash"
	}
	return "a password in another form"
}
