package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
)

// built serves an address with an application that names its build, and returns a function that redeploys it.
func (s *site) built(name, revision string) (deploy func(revision string)) {
	var current atomic.Value
	current.Store(revision)
	s.handle(name, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Revision", fmt.Sprint(current.Load()))
		fmt.Fprint(w, name)
	})
	return func(revision string) { current.Store(revision) }
}

func TestARollbackToARedeployedSideIsRefused_AndSaysBothBuilds(t *testing.T) {
	s := newSite(t)
	deployBlue := s.built("old", "b1")
	s.built("new1", "b2")
	deploySecond := s.built("new2", "b0")
	config := strings.NewReplacer("$blue", "$old", "$green", "$new1, $new2", "{path: /}", "{path: /, revision_header: x-revision}").Replace(book)
	s.serve("edition: 2" + config + "    response_headers: {remove: [x-revision]}\n")
	s.fleet("a")

	assert.Contains(t, s.run(3, "switch green --revision b2 --force"), `is not the build "b2": it is "b0" at `+s.address("new2")+".")
	assert.Contains(t, s.run(3, "rollout start green --revision b2"), s.address("new2"))
	assert.Contains(t, s.run(2, "switch green --revision="), "revision is empty")
	s.call(400, "POST /switch?backend=green&revision=")
	assert.Regexp(t, `book +green .* mixed: `, s.run(0, "status"))

	deploySecond("b2")
	out := s.run(0, "switch green --revision b2")
	assert.Contains(t, out, `build: green of book is "b2", seen`)
	assert.Contains(t, out, `build: blue of book is "b1", seen`)

	response, err := s.client.Get(s.expand("http://$main/"))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Empty(t, response.Header.Get("X-Revision"), "users do not see what the probes read")

	deployBlue("<b>b3")
	const why = `its build was "b1" when it was live, and is now "<b>b3"`
	assert.Contains(t, s.run(3, "rollback"), why)
	assert.Equal(t, api.BuildChanged, s.call(409, "POST /rollback").problem.Code)
	assert.Regexp(t, `no: blue of book was redeployed(?s:.*)book +blue +"b1" +\d+s +"<b>b3"`, s.run(0, "status"))
	assert.Contains(t, s.run(0, "explain v2"), `build: blue of book is "b1"`)
	assert.Contains(t, s.live(), "new")

	viewer := s.viewer()
	assert.Contains(t, viewer.open("/ui/"), "&lt;b&gt;b3")
	assert.Contains(t, viewer.open("/ui/releases/v2"), "green of book is &#34;b2&#34;")

	assert.Contains(t, s.run(0, "rollback --force"), why)
	assert.Equal(t, "old", s.live())
}
