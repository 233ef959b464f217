package httpapi

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	maxExcerpt = 300 // characters
	// minSecret keeps a value such as "1" from blanking every digit of a message.
	minSecret = 4
	redacted  = "[redacted]"
)

// maskedKey matches a key as providers echo it, with only its middle hidden.
var maskedKey = regexp.MustCompile(`[\w-]+(\*{3,}[\w-]*|\.{3}\w{4}\b)`)

// secretsIn returns everything in the configuration that a server could echo and we must not.
func secretsIn(base *url.URL, headers map[string]string) []string {
	var secrets []string
	for _, value := range headers {
		secrets = append(secrets, value)
		if _, token, ok := strings.Cut(value, " "); ok { // as in "Bearer TOKEN"
			secrets = append(secrets, token)
		}
		// As in `a=TOKEN; b="TOKEN"`.
		secrets = append(secrets, strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`=;,"`, r) })...)
	}
	if base.User != nil {
		password, _ := base.User.Password()
		pair := base.User.Username() + ":" + password
		secrets = append(secrets, base.User.String(), base.User.Username(), password, base64.StdEncoding.EncodeToString([]byte(pair)))
	}
	secrets = append(secrets, base.RawQuery)
	for _, values := range base.Query() {
		secrets = append(secrets, values...)
	}
	return secrets
}

// excerpt makes outside text fit for a failure: no secrets, one line, printable and short. It
// redacts before it cuts, since half a secret would no longer be recognised.
func (x *exchange) excerpt(text string) string {
	var forms []string
	for _, secret := range append([]string{x.key}, x.client.secrets...) {
		if secret = strings.TrimSpace(secret); len(secret) >= minSecret {
			forms = append(forms, secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`))
		}
	}
	// Longest first, in case one secret starts with another.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, redacted)
	}
	text = strings.NewReplacer(pairs...).Replace(text)

	text = strings.ToValidUTF8(text[:min(len(text), maxErrorBody)], "\uFFFD")
	text = maskedKey.ReplaceAllLiteralString(text, redacted)
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxExcerpt {
		line = append(line[:maxExcerpt], '…')
	}
	return string(line)
}
