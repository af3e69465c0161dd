package spec

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
)

// The files of a receiver. No proxy gets them.
const (
	ReceiverURLFile   FileKind = "receiver_url"
	SigningSecretFile FileKind = "signing_secret"
)

const (
	maxReceiverFileSize = 8 << 10
	signingSecretPrefix = "whsec_"
	minSigningKeySize   = 24 // Standard Webhooks asks for that.
	maxSigningKeys      = 3
)

// IsForProxies is false for a file that only the server uses.
func (f Files) IsForProxies() bool {
	return f.Plain.Kind != ReceiverURLFile && f.Plain.Kind != SigningSecretFile
}

// URLFiles returns the name under which the content of url_file is kept.
func (r Receiver) URLFiles() Files {
	return Files{Plain: PlainFile{Kind: ReceiverURLFile, Path: r.URLFile}}
}

// SecretFiles returns the name under which the content of secret_file is kept.
func (r Receiver) SecretFiles() Files {
	return Files{Plain: PlainFile{Kind: SigningSecretFile, Path: r.SecretFile}}
}

func (c *Config) receiverFiles() []Secret {
	var files []Secret
	for i, r := range c.Notify {
		if r.URLFile != "" {
			files = append(files, Secret{Files: r.URLFiles(), Field: item("notify", i) + ".url_file"})
		}
		if r.SecretFile != "" {
			files = append(files, Secret{Files: r.SecretFiles(), Field: item("notify", i) + ".secret_file"})
		}
	}
	return files
}

func cleanReceiverURL(content []byte) ([]byte, error) {
	text := savedText(content)
	if !isReceiverURL(text) {
		return nil, errors.New("its content " + receiverURLAdvice)
	}
	return []byte(text), nil
}

func cleanSigningSecrets(content []byte) ([]byte, error) {
	text := savedText(content)
	_, err := SigningKeys(text)
	return []byte(text), err
}

// SigningKeys decodes the secrets of a secret_file, which has several while one replaces another.
// As in the libraries of Standard Webhooks, a lone secret may lack its prefix, and is still base64.
func SigningKeys(text string) ([][]byte, error) {
	secrets := strings.Fields(text)
	if len(secrets) > maxSigningKeys {
		return nil, fmt.Errorf("it must hold at most %d secrets, one on each line", maxSigningKeys)
	}

	errNoSecret := fmt.Errorf(`it must hold %s and the base64 of %d bytes or more, on one line; `+
		`"echo whsec_$(openssl rand -base64 32)" makes a secret`, signingSecretPrefix, minSigningKeySize)
	if len(secrets) == 0 {
		return nil, errNoSecret
	}

	var keys [][]byte
	for _, secret := range secrets {
		encoded, hasPrefix := strings.CutPrefix(secret, signingSecretPrefix)
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		mayBeWrapped := !hasPrefix && len(secrets) > 1
		if err != nil || len(key) < minSigningKeySize || mayBeWrapped {
			return nil, errNoSecret
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// savedText returns a file's text without what editors and shells add: a byte order mark, and white space around it.
// Windows PowerShell's ">" writes UTF-16.
func savedText(content []byte) string {
	text := string(content)
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) {
		units := make([]uint16, len(content)/2)
		for i := range units {
			units[i] = binary.LittleEndian.Uint16(content[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
}
