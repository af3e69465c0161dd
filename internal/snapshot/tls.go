package snapshot

import (
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"github.com/envoyproxy/go-control-plane/pkg/wellknown"

	"example.com/controlplane/internal/spec"
)

// systemRoots is where Debian, Ubuntu, Alpine and Envoy's images keep theirs.
const systemRoots = "/etc/ssl/certs/ca-certificates.crt"

// A secret is named for its use, not its files, so that new files change no filter chain.
func certificateName(l spec.Listener, cert spec.Certificate) string {
	if len(cert.Hosts) == 0 {
		return "listener:" + l.Name
	}
	return "listener:" + l.Name + ":" + slices.Min(cert.Hosts)
}

func upstreamCAName(service string) string   { return "service:" + service + ":ca" }
func upstreamCertName(service string) string { return "service:" + service + ":cert" }

func (b *builder) appendSecret(secrets []Resource, name string, files spec.Files) []Resource {
	content, ok := b.Secrets[files]
	if !ok {
		return secrets
	}

	inline := func(data []byte) *corev3.DataSource {
		return &corev3.DataSource{Specifier: &corev3.DataSource_InlineBytes{InlineBytes: data}}
	}
	secret := &tlsv3.Secret{Name: name}
	if files.IsBundle() {
		secret.Type = &tlsv3.Secret_ValidationContext{ValidationContext: &tlsv3.CertificateValidationContext{TrustedCa: inline(content.Cert)}}
	} else {
		secret.Type = &tlsv3.Secret_TlsCertificate{TlsCertificate: &tlsv3.TlsCertificate{
			CertificateChain: inline(content.Cert), PrivateKey: inline(content.Key),
		}}
	}
	return append(secrets, Resource{Name: name, Encoded: b.encode(secret), Provisional: content.StandIn})
}

func (b *builder) downstreamTLS(secret, minVersion string) *corev3.TransportSocket {
	oldest := tlsv3.TlsParameters_TLSv1_2
	if minVersion == spec.TLS13 {
		oldest = tlsv3.TlsParameters_TLSv1_3
	}
	return b.tlsSocket(&tlsv3.DownstreamTlsContext{CommonTlsContext: &tlsv3.CommonTlsContext{
		TlsParams:                      &tlsv3.TlsParameters{TlsMinimumProtocolVersion: oldest},
		AlpnProtocols:                  []string{"h2", "http/1.1"},
		TlsCertificateSdsSecretConfigs: []*tlsv3.SdsSecretConfig{{Name: secret, SdsConfig: adsSourceWithoutTimeout()}},
	}})
}

func (b *builder) upstreamTLS(name string, service spec.Service) *corev3.TransportSocket {
	settings := service.UpstreamTLS
	common := clientTLS("h2")
	if service.Protocol == spec.HTTP {
		common = clientTLS("http/1.1")
	}

	switch {
	case settings.InsecureSkipVerify:
	case settings.CA == "":
		validation := expectBackend(*settings)
		validation.TrustedCa = fileSource(systemRoots)
		common.ValidationContextType = &tlsv3.CommonTlsContext_ValidationContext{ValidationContext: validation}
	default:
		common.ValidationContextType = &tlsv3.CommonTlsContext_CombinedValidationContext{
			CombinedValidationContext: &tlsv3.CommonTlsContext_CombinedCertificateValidationContext{
				DefaultValidationContext:         expectBackend(*settings),
				ValidationContextSdsSecretConfig: &tlsv3.SdsSecretConfig{Name: upstreamCAName(name), SdsConfig: adsSource()},
			},
		}
	}

	if settings.Cert != "" {
		common.TlsCertificateSdsSecretConfigs = []*tlsv3.SdsSecretConfig{{Name: upstreamCertName(name), SdsConfig: adsSource()}}
	}
	return b.tlsSocket(&tlsv3.UpstreamTlsContext{Sni: settings.ServerName(), CommonTlsContext: common})
}

// clientTLS allows TLS 1.3, which Envoy as a client otherwise does not offer.
func clientTLS(alpn string) *tlsv3.CommonTlsContext {
	return &tlsv3.CommonTlsContext{
		TlsParams:     &tlsv3.TlsParameters{TlsMaximumProtocolVersion: tlsv3.TlsParameters_TLSv1_3},
		AlpnProtocols: []string{alpn},
	}
}

// expectName is needed because Envoy otherwise accepts any certificate of the CA.
func expectName(kind tlsv3.SubjectAltNameMatcher_SanType, name string) *tlsv3.CertificateValidationContext {
	matcher := &tlsv3.SubjectAltNameMatcher{SanType: kind, Matcher: matchExact(name)}
	return &tlsv3.CertificateValidationContext{MatchTypedSubjectAltNames: []*tlsv3.SubjectAltNameMatcher{matcher}}
}

// expectBackend looks for an IP among a certificate's IPs, and also among its DNS names, where some CAs put it.
func expectBackend(settings spec.UpstreamTLS) *tlsv3.CertificateValidationContext {
	validation := expectName(tlsv3.SubjectAltNameMatcher_DNS, settings.SNI)
	if ip, isIP := settings.IP(); isIP {
		matcher := &tlsv3.SubjectAltNameMatcher{SanType: tlsv3.SubjectAltNameMatcher_IP_ADDRESS, Matcher: matchExact(ip.String())}
		validation.MatchTypedSubjectAltNames = append(validation.MatchTypedSubjectAltNames, matcher)
	}
	return validation
}

func trustFile(path string, kind tlsv3.SubjectAltNameMatcher_SanType, name string) *tlsv3.CommonTlsContext_ValidationContext {
	validation := expectName(kind, name)
	validation.TrustedCa = fileSource(path)
	return &tlsv3.CommonTlsContext_ValidationContext{ValidationContext: validation}
}

func (b *builder) tlsSocket(context message) *corev3.TransportSocket {
	return &corev3.TransportSocket{
		Name:       wellknown.TransportSocketTLS,
		ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: b.pack(context)},
	}
}

func fileSource(path string) *corev3.DataSource {
	return &corev3.DataSource{Specifier: &corev3.DataSource_Filename{Filename: path}}
}
