package api

import "time"

// ACMEStatus describes the orders for a certificate from a CA.
type ACMEStatus struct {
	Host      string     `json:"host"`
	Failing   bool       `json:"failing" doc:"The last order failed."`
	NextOrder *time.Time `json:"next_order" doc:"When it is renewed, or tried again; null if that is due now."`
}

// RetriedHosts names the hosts whose certificates are ordered again at once.
type RetriedHosts struct {
	Hosts []string `json:"hosts"`
}

// The results of [Certificate.State].
const (
	CertificateValid      = "valid"
	CertificateNotRenewed = "not_renewed" // Clients still trust it, but it could not be replaced.
	CertificateMissing    = "missing"     // There is none, or it has expired.
)

// State sums up how a certificate stands.
func (c Certificate) State() string {
	switch {
	case c.Expires == nil || time.Now().After(*c.Expires):
		return CertificateMissing
	case c.Problem != "":
		return CertificateNotRenewed
	}
	return CertificateValid
}

// expiryWarning is how long before its end a certificate gets a warning.
const expiryWarning = 14 * 24 * time.Hour

// ExpiresSoon reports whether it is time to renew a file. A CA's certificate renews itself, and may be issued for only days.
func (c Certificate) ExpiresSoon() bool {
	return c.ACME == nil && c.Expires != nil && time.Until(*c.Expires) < expiryWarning
}
