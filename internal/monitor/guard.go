package monitor

import (
	"net/http"

	"tidemark/internal/monitor/page"
)

const offMessage = "the dashboard is off, because it shows event data and this address is not loopback; " +
	"to turn it on, set " + TokenVariable + " to a long random text and restart"

// guard decides who may see event data or start work.
type guard struct {
	token    string
	loopback bool // the server listens on loopback only
}

func (g guard) off() bool { return g.token == "" && !g.loopback }

func (g guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, refusal := g.check(w.Header(), r); status != http.StatusOK {
			http.Error(w, refusal, status)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// check gives the status that a request deserves, and adds to the reply's header what that status needs.
func (g guard) check(reply http.Header, r *http.Request) (status int, refusal string) {
	switch {
	case g.off():
		return http.StatusForbidden, offMessage
	case g.token != "" && !page.HasToken(r, g.token):
		reply.Set("WWW-Authenticate", "Bearer")
		return http.StatusUnauthorized, "send the value of " + TokenVariable + " in the header Authorization: Bearer"
	case g.token == "" && !page.IsForLoopback(r):
		return http.StatusForbidden, "the dashboard answers to localhost only; to use another name, set " + TokenVariable
	}
	return http.StatusOK, ""
}
