package spec

import (
	"errors"
	"unicode/utf8"
)

// ErrorPageFile is shown in place of Envoy's own errors.
const ErrorPageFile FileKind = "error_page"

// checkErrorPage takes only text, because the page reaches Envoy as a string in the routes' metadata.
func checkErrorPage(content []byte) ([]byte, error) {
	if !utf8.Valid(content) {
		return nil, errors.New("is not text in UTF-8")
	}
	return content, nil
}

// normalizeErrorPage gives each way to say "none" one spelling.
func normalizeErrorPage(page *string) {
	if page == nil {
		return
	}
	if on, isBool := parseBool(*page); *page == "" || (isBool && !on) {
		*page = NoErrorPage
	}
}
