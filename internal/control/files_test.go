package control_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	sim "example.com/controlplane/internal/control/controltest"
	"example.com/controlplane/internal/spec"
)

func TestAPolicysFileIsRenewedAndKeepsItsLastGoodContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "down.html")
	require.NoError(t, os.WriteFile(path, []byte("first"), 0o600))

	sim.Run(t, sim.Book+"    error_page: "+path, []string{"a"}, func(t *testing.T, s *sim.Site) {
		served := func() string {
			return string(s.Head().Secrets[spec.Files{Plain: spec.PlainFile{Kind: spec.ErrorPageFile, Path: path}}].Plain)
		}
		assert.Equal(t, "first", served())
		assert.Empty(t, s.Certificates.List(s.Head()))

		require.NoError(t, os.WriteFile(path, []byte("second"), 0o600))
		s.Eventually("the new content is served", func() bool { return served() == "second" })
		assert.Empty(t, s.Certificates.FileProblems(s.Head()))

		require.NoError(t, os.Remove(path))
		s.Stop()
		s.Start()
		assert.Equal(t, "second", served())
		problem := api.FileProblem{File: path, Problem: "cannot read " + path + ": no such file or directory", LastGood: true}
		assert.Equal(t, []api.FileProblem{problem}, s.Certificates.FileProblems(s.Head()))
	})
}

func TestAPolicysFileThatIsNotUsableIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		strings.Repeat("x", spec.MaxPageSize+1): "at most 256KiB",
		"-----BEGIN PRIVATE KEY-----":           "holds a private key",
	} {
		path := filepath.Join(t.TempDir(), "page")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		sim.Run(t, sim.Book, []string{"a"}, func(t *testing.T, s *sim.Site) {
			_, err := s.Apply(sim.Book+"    routes: [{match: {path: /a}, respond: {file: "+path+"}}]", api.Options{})
			assert.ErrorContains(t, err, "services.book.routes[0].respond.file")
			assert.ErrorContains(t, err, want)
		})
	}
}
