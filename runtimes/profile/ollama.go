package profile

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// ollamaURL reads OLLAMA_HOST as Ollama does, so that we call where it listens. The form is
// [SCHEME://][HOST][:PORT][/PATH], perhaps in quotes. A missing or unusable port is the scheme's,
// or 11434 if there is no scheme.
func ollamaURL(value string) (string, error) {
	value = strings.Trim(value, "\"' \t\r\n")
	if value == "ollama.com" {
		value = "https://ollama.com"
	}
	scheme, port := "http", "11434"
	if given, rest, ok := strings.Cut(value, "://"); ok {
		scheme, value = strings.ToLower(given), rest
		if port, ok = map[string]string{"http": "80", "https": "443"}[scheme]; !ok {
			return "", errors.New("must be a host, HOST:PORT, or an http or https URL")
		}
	}
	address, path, _ := strings.Cut(value, "/")
	host, given, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	} else if _, err := strconv.ParseUint(given, 10, 16); err == nil {
		port = given
	}
	// The server reads the same variable, and to it these mean every interface.
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
		host = "127.0.0.1"
		if ip.Is6() {
			host = "::1"
		}
	}
	base := strings.TrimRight(scheme+"://"+net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)+"/"+path, "/")
	return strings.TrimSuffix(base, "/v1") + "/v1", nil
}
