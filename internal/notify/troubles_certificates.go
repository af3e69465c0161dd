package notify

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
)

const (
	// faultGrace lets a tool replace a certificate and its key one after the other.
	faultGrace = 5 * time.Second
	// orderGrace is how long an order that has not failed may take, or wait for a proxy.
	orderGrace = 5 * time.Minute
	// expiryWarning is how long before its end a certificate from a file is in trouble, at most.
	expiryWarning = 14 * 24 * time.Hour
)

// The severities of a certificate's trouble.
const (
	notRenewed = iota + 1
	expiresSoon
	unusable
)

// certificates tells of all the certificates whose trouble is news, in one message.
func (r *troubleRound) certificates(current *head.Head) {
	n := api.Notification{Type: "certificate.trouble", Event: spec.OnCertificate, Link: overviewPath}
	var news []trouble
	for _, cert := range r.watch.Certificates(current) {
		found, text := certificateTrouble(current, cert)
		if found.severity > 0 && r.isNews(found) {
			news = append(news, found)
			n.Title = "The certificate " + cert.File + " is in trouble"
			n.Details = append(n.Details, text)
		}
	}

	if len(news) > 1 {
		n.Title = fmt.Sprintf("%d certificates are in trouble", len(news))
	}
	if len(news) > 0 {
		r.tell(&message{Notification: n}, news...)
	}
}

// certificateTrouble returns a certificate's trouble and a line that describes it. The severity is 0 if there is none.
func certificateTrouble(current *head.Head, cert api.Certificate) (trouble, string) {
	found := trouble{key: "certificate " + cert.File, grace: faultGrace}
	remedy := "Put a good certificate and its key in place; they are picked up within a second"
	if cert.ACME != nil && cert.ACME.Failing {
		remedy = cert.OrderRemedy()
	} else if cert.ACME != nil {
		remedy = `See "controlplane doctor"`
		found.grace = orderGrace
	}

	var state string
	switch {
	case cert.Expires == nil:
		found.severity = unusable
		state = "there is none that clients trust"
	case cert.State() == api.CertificateMissing:
		found.severity = unusable
		state = "it expired at " + cert.Expires.Format(time.RFC3339)
	case cert.ACME == nil && isNearItsEnd(current, cert):
		found.severity = expiresSoon
		state = "it expires at " + cert.Expires.Format(time.RFC3339)
	case cert.State() == api.CertificateNotRenewed:
		found.severity = notRenewed
		state = "the one in service expires at " + cert.Expires.Format(time.RFC3339)
	default:
		return found, ""
	}

	if cert.Problem != "" {
		state += " (" + cert.Problem + ")"
	}
	return found, labelled(cert.File, state+". "+remedy)
}

// isNearItsEnd reports whether a certificate from a file is in its last 14 days, and in the last fifth of its life.
// Some are issued for a day, and tools renew those well before that.
func isNearItsEnd(current *head.Head, cert api.Certificate) bool {
	left := time.Until(*cert.Expires)
	return left < expiryWarning && left < cmp.Or(lifetime(current, cert)/5, expiryWarning)
}

// lifetime returns how long the certificate that decides a file's expiry is valid in all, or 0 if that is not found.
func lifetime(current *head.Head, cert api.Certificate) time.Duration {
	for files, content := range current.Secrets {
		if files.Cert != cert.File {
			continue
		}
		for block, rest := pem.Decode(content.Cert); block != nil; block, rest = pem.Decode(rest) {
			if parsed, err := x509.ParseCertificate(block.Bytes); err == nil && parsed.NotAfter.Equal(*cert.Expires) {
				return parsed.NotAfter.Sub(parsed.NotBefore)
			}
		}
	}
	return 0
}
