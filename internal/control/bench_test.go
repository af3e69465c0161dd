package control_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
)

// manyServices gives each service a host, and two backends of two instances. The first few have verify.
func manyServices(count, withVerify int) string {
	var b strings.Builder
	b.WriteString("listeners: [{name: main, address: ':8080'}]\nservices:\n")
	for i := range count {
		fmt.Fprintf(&b, "  s%d:\n    hosts: [s%[1]d.example.com]\n    initial: blue\n", i)
		if i < withVerify {
			b.WriteString("    verify: {path: /}\n")
		}
		b.WriteString("    backends:\n")
		for port, side := range []string{"blue", "green"} {
			addresses := make([]string, 2)
			for n := range addresses {
				addresses[n] = fmt.Sprintf("'10.%d.%d.%d:%d'", i/250, i%250, 1+n, 8081+port)
			}
			fmt.Fprintf(&b, "      %s: {static: [%s]}\n", side, strings.Join(addresses, ", "))
		}
	}
	return b.String()
}

// These two are for profiles of the write path. "make bench" has the figures.
func BenchmarkASwitchAmong2000Services(b *testing.B) {
	for _, withVerify := range []int{1, 2000} {
		b.Run(fmt.Sprint(withVerify, " with verify"), func(b *testing.B) {
			s := sim.New(b)
			s.Start()
			_, err := s.Apply(manyServices(2000, withVerify), api.Options{})
			require.NoError(b, err)
			for i := 0; b.Loop(); i++ {
				_, err := s.Switch("s0", []string{"green", "blue"}[i%2], api.Options{})
				require.NoError(b, err)
			}
		})
	}
}

func BenchmarkAnApplyThatEditsOneOf10000Services(b *testing.B) {
	s := sim.New(b)
	s.Start()
	config := manyServices(10_000, 10_000)
	_, err := s.Apply(config, api.Options{})
	require.NoError(b, err)
	for i := 0; b.Loop(); i++ {
		_, err := s.Apply(config+fmt.Sprintf("    timeout: %ds\n", i+1), api.Options{})
		require.NoError(b, err)
	}
}
