package xds

import (
	"crypto/tls"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

const redialInterval = 500 * time.Millisecond

// Dial returns a connection that uses the first of the servers that answers. tlsConfig is nil for plain text.
func Dial(servers []string, tlsConfig *tls.Config) (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if tlsConfig != nil {
		transport = credentials.NewTLS(tlsConfig)
	}

	var addresses []resolver.Address
	for _, server := range servers {
		address := resolver.Address{Addr: server, ServerName: server}
		if tlsConfig != nil && tlsConfig.ServerName != "" {
			address.ServerName = tlsConfig.ServerName
		}
		addresses = append(addresses, address)
	}
	replicas := manual.NewBuilderWithScheme("replicas")
	replicas.InitialState(resolver.State{Addresses: addresses})

	return grpc.NewClient("replicas:///"+servers[0],
		grpc.WithResolvers(replicas),
		grpc.WithTransportCredentials(transport),
		grpc.WithNoProxy(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: redialInterval, Multiplier: 1, MaxDelay: redialInterval},
			MinConnectTimeout: 3 * time.Second,
		}))
}
