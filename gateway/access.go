package gateway

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway/openai"
)

// Access says who may use an [API].
type Access struct {
	// Credentials are the bearer tokens. With none, programs on this machine may do anything, and
	// nobody else can do a thing.
	Credentials []flow.Credential
	// Tenants are those of the fleet.
	Tenants []string
}

type access struct {
	Access
	// bySecret has hashes for keys, so that the time of a lookup says nothing of a secret.
	bySecret map[[sha256.Size]byte]flow.Credential
}

// SetAccess replaces the rules for the requests to come.
func (api *API) SetAccess(rules Access) {
	a := &access{Access: rules, bySecret: map[[sha256.Size]byte]flow.Credential{}}
	for _, credential := range rules.Credentials {
		a.bySecret[sha256.Sum256([]byte(credential.Secret))] = credential
	}
	api.access.Store(a)
}

func (a *access) open() bool { return len(a.Credentials) == 0 }

// A caller is who has made a request, and for which tenant.
type caller struct {
	Name   string    `json:"name,omitempty"`
	Role   flow.Role `json:"role"`
	Tenant string    `json:"tenant,omitempty"`
	// Tenants are all that it may act for.
	Tenants []string `json:"tenants"`
}

func (a *access) authenticate(r *http.Request) (flow.Credential, error) {
	if a.open() {
		return flow.Credential{Role: flow.RoleOperator}, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return flow.Credential{}, openai.Errorf(http.StatusUnauthorized, "invalid_api_key", "send a token, as Authorization: Bearer TOKEN")
	}
	credential, ok := a.bySecret[sha256.Sum256([]byte(token))]
	if !ok {
		return flow.Credential{}, openai.Errorf(http.StatusUnauthorized, "invalid_api_key", "the token is not one of this fleet's")
	}
	return credential, nil
}

func (a *access) authorize(r *http.Request, verb flow.Verb) (caller, error) {
	credential, err := a.authenticate(r)
	if err != nil {
		return caller{}, err
	}
	if !credential.May(credential.Tenant, verb) {
		return caller{}, forbidden("a token with the role %s may not call %s", credential.Role, verb)
	}
	who := caller{Name: credential.Name, Role: credential.Role, Tenants: a.Tenants}
	if who.Role != flow.RoleOperator {
		who.Tenants = []string{credential.Tenant}
	}
	who.Tenant = cmp.Or(r.Header.Get("X-Fleet-Tenant"), r.URL.Query().Get("tenant"))
	switch {
	case who.Tenant == "" && len(who.Tenants) == 1:
		who.Tenant = who.Tenants[0]
	case who.Tenant == "":
		who.Tenant = flow.DefaultTenant
	case who.Role != flow.RoleOperator && who.Tenant != credential.Tenant:
		return caller{}, forbidden("the token is for the tenant %s alone", credential.Tenant)
	}
	return who, nil
}

func (c caller) checkTenant() error {
	if slices.Contains(c.Tenants, c.Tenant) {
		return nil
	}
	return flow.Errorf(flow.CodeUnknownTenant, "there is no tenant %.64q; name one of %s in the header X-Fleet-Tenant", c.Tenant, strings.Join(c.Tenants, ", "))
}

// me needs no tenant to be named, since it is how an operator learns of them.
func (api *API) me(w http.ResponseWriter, r *http.Request) error {
	who, err := api.access.Load().authorize(r, flow.VerbGet)
	if err != nil {
		return err
	}
	if who.checkTenant() != nil {
		who.Tenant = ""
	}
	return writeJSON(w, http.StatusOK, who)
}

// guard stands in for tokens where there are none. A browser on this machine would otherwise carry
// any web page's requests here, directly or under a name of the page's own that resolves to loopback.
func (api *API) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case !api.access.Load().open():
		case !isLocal(r):
			refuse(w, forbidden("with no credentials configured, only this machine is served, as localhost or by a loopback address"))
			return
		case fromAnotherOrigin(r):
			refuse(w, forbidden("with no credentials configured, web pages of other origins are not served"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// guardMetrics keeps one tenant's figures from the others.
func (api *API) guardMetrics(next http.Handler) http.Handler {
	return api.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credential, err := api.access.Load().authenticate(r)
		proxied := r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != ""
		switch {
		case isLocal(r) && !proxied, credential.Role == flow.RoleOperator, credential.Role == flow.RoleWorker:
			next.ServeHTTP(w, r)
		case err != nil:
			refuse(w, explain(r.Context(), err))
		default:
			refuse(w, forbidden("/metrics takes an operator's or a worker's token"))
		}
	}))
}

func isLocal(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	addr, _ := netip.ParseAddr(name) // a name gives the zero address, which is not loopback
	return err == nil && peer.Addr().IsLoopback() && (name == "localhost" || addr.IsLoopback())
}

// fromAnotherOrigin lets a link to the console pass. Unlike [http.CrossOriginProtection], it minds reads too.
func fromAnotherOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		return !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return r.URL.Path != "/" && (site == "cross-site" || site == "same-site")
}

func forbidden(format string, args ...any) *openai.Error {
	return openai.Errorf(http.StatusForbidden, flow.CodeForbidden, format, args...)
}
