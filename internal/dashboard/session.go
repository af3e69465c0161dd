package dashboard

import (
	"net/http"
	"net/url"
	"strings"

	"example.com/controlplane/internal/client"
)

const cookieName = "controlplane_token"

func tokenOf(r *http.Request) string {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return ""
	}
	token, _ := url.QueryUnescape(cookie.Value) // A garbled token counts as no token.
	return token
}

// setToken keeps a token until the browser closes, out of the reach of scripts and of the API's own routes. An empty token signs out.
func setToken(w http.ResponseWriter, r *http.Request, token string) {
	// Behind a load balancer that ends TLS, only the origin shows that the browser uses TLS.
	usesTLS := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:")
	cookie := &http.Cookie{
		Name:     cookieName,
		Value:    url.QueryEscape(token),
		Path:     Root,
		HttpOnly: true,
		Secure:   usesTLS,
		SameSite: http.SameSiteLaxMode,
	}
	if token == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

// lapsedParam marks the address of a form that was sent without a valid token.
const lapsedParam = "lapsed"

// redirectUnauthorized sends a viewer without a token to the sign-in page.
// A viewer with a bad token first tries the same page without it, because this server may need no token.
func redirectUnauthorized(w http.ResponseWriter, r *http.Request) {
	back := r.URL.RequestURI()
	if r.Method == http.MethodPost {
		back = addressOfForm(r)
	}

	if tokenOf(r) == "" {
		http.Redirect(w, r, Root+"sign-in?next="+url.QueryEscape(back), http.StatusSeeOther)
		return
	}
	setToken(w, r, "")
	http.Redirect(w, r, back, http.StatusSeeOther)
}

// addressOfForm returns the address that shows a posted form again, with what was typed into it.
func addressOfForm(r *http.Request) string {
	_ = r.ParseForm() // What cannot be read is not kept.
	query := r.Form
	query.Set(lapsedParam, "1")
	for _, name := range []string{"key", "if_live", "force", "title"} { // These belong to what the viewer saw before.
		query.Del(name)
	}
	return r.URL.EscapedPath() + "?" + query.Encode()
}

type signInData struct {
	Next    string
	Lapsed  bool // The viewer has just sent a form, and that did nothing.
	Problem string
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	next := pageOrRoot(r.FormValue("next"))
	data := signInData{Next: next.RequestURI(), Lapsed: next.Query().Has(lapsedParam)}

	if r.Method == http.MethodPost {
		token := strings.TrimSpace(r.PostFormValue("token"))
		_, err := client.NewWithTransport(&inProcessTransport{api: d.api}, token).Caller(r.Context())
		if err == nil {
			setToken(w, r, token)
			http.Redirect(w, r, data.Next, http.StatusSeeOther)
			return
		}
		data.Problem = err.Error()
	}
	d.render(w, http.StatusOK, page{Template: "sign-in", Title: "Sign in", Data: data})
}

// pageOrRoot returns an address if it is within the dashboard, and otherwise the dashboard's root.
func pageOrRoot(address string) *url.URL {
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, Root) || strings.Contains(parsed.Path, "..") {
		return &url.URL{Path: Root}
	}
	return parsed
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setToken(w, r, "")
	http.Redirect(w, r, Root, http.StatusSeeOther)
}

// events is /events for a browser, which cannot put a token into that request.
func (d *dashboard) events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Accel-Buffering", "no") // Otherwise an nginx in front holds the events back.
	d.api.ServeHTTP(w, client.EventsRequest(r, tokenOf(r)))
}
