package guard_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/internal/check"
)

// filler makes keys at run time, so that no secret scanner takes this file for a leak.
func filler(n int) string { return strings.Repeat("aB3dE6gH", n)[:n] }

func pem(edge string) string { return "-----" + edge + " RSA PRIVATE KEY-----" }

// samples has each class's texts, with « and » around what must be masked.
var samples = map[string][]string{
	"api_key": {
		"KEY=«sk-" + filler(48) + "»", "«sk-ant-api03-" + filler(40) + "_-AA».", "«sk-proj-" + filler(30) + "»",
		"«ghp_" + filler(36) + "»", "«github_pat_" + filler(50) + "»", "«AKIA" + strings.ToUpper(filler(16)) + "»",
		"?key=«AIza" + filler(35) + "»&q=1", "«xoxb-12-" + filler(24) + "»", `a\n«sk_live_` + filler(24) + "»",
		"aws_secret_access_key = «" + filler(40) + "»", "«hf_" + filler(34) + "»", "«tvly-" + filler(32) + "»",
	},
	"bearer_token": {"Bearer «" + filler(24) + "».", `"authorization": "Basic «dTpwYXNz==»"`},
	"jwt":          {"t=«eyJ" + filler(17) + ".eyJ" + filler(30) + "." + filler(43) + "»;"},
	"private_key": {
		"«" + pem("BEGIN") + "\n" + filler(64) + "\n" + pem("END") + "» and «" + pem("BEGIN") + `\nMIIE\n` + pem("END") + "»!",
		"«" + pem("BEGIN") + "\r\nProc-Type: 4,ENCRYPTED\r\n\r\n" + filler(64) + "\r\nabc»",
	},
	"url_password": {"postgres://app:«p@ss:w0rd#»@db:5432/x", "redis://:«hunter2»@localhost"},
	"email":        {"<«ann.lee+x@mail.example.co.uk»>.", "写信给«li@example.cn»吧", "«josé.o'neil@example.es»", `to:\n«bo@example.org»`},
	"phone":        {"«+14155552671»", "«+44 20 7946 0958».", "«+1 (415) 555-2671»", "«(415) 555-2671»", "«415-555-2671»", "«415.555.2671»"},
	"credit_card":  {"«4111111111111111»", "«4111 1111 1111 1111» 123", "4000 «5555 5555 5555 4444»", "«3782-822463-10005»"},
	"ssn":          {"SSN:«123-45-6789»."},
	"iban":         {"«DE89370400440532013000»", "«GB82 WEST 1234 5698 7654 32».", "«BE68 5390 0754 7034» EUR"},
	"cn_id":        {"身份证«11010519491231002X»。"},
	"cn_mobile":    {"电话«13812345678»。", "«138-1234-5678»", `\u8bdd«13812345678»`, "tel%3D«13812345678»", "86-«13812345678»"},
}

var harmless = []string{
	"2026-03-14T15:09:26.535+08:00", "2026-03-14 15:09:26 +0100", "1767225600", "1767225600004", "1767225600000000009", "20260314150926",
	"123e4567-e89b-12d3-a456-426614174000", "41111111-1111-1111-1111-111111111111", "da39a3ee5e6b4b0d3255bfef95601890afd80709",
	"0.4111111111111111", "3.13812345678", "4111111111111112", "1,234,567,890.12", "200 300 1000", "192.168.100.200", "978-3-16-148410-0",
	"x+442079460958", "+2026-03-14 10 done", "000-12-3456", "DE89370400440532013001", "110105194912310021",
	"task-management-system-for-everyone", "sk-learn-is-a-popular-library", "the bearer of bad news", "Authorization: Bearer $TOKEN",
	"git@github.com:a/b.git", "react@18.2.0", "logo@2x.png", "@property", "http://localhost:8080/@me", "postgres://app:${PASSWORD}@db/x",
	`header == "` + pem("BEGIN") + `" {`, "-----BEGIN PUBLIC KEY-----\n" + filler(64),
}

var unmark = strings.NewReplacer("«", "", "»", "")

func TestClassesMaskTheirOwn(t *testing.T) {
	for class, texts := range samples {
		g := mustGuard(t, flow.Guardrail{Class: class, Replacement: "█"})
		for _, text := range texts {
			want := regexp.MustCompile("(?s)«.*?»").ReplaceAllString(text, "█")
			check.Equal(t, class+" in "+text, g.Check(flow.SurfaceInput, unmark.Replace(text)).Text, want)
		}
	}
}

func TestClassesLeaveOtherTextAlone(t *testing.T) {
	g := mustGuard(t, builtIn...)
	for _, text := range harmless {
		check.Equal(t, "the text", g.Check(flow.SurfaceInput, text).Text, text)
	}
}

func TestClassesStreamAndAreIdempotent(t *testing.T) {
	g, pieces := mustGuard(t, builtIn...), slices.Clone(harmless)
	for _, class := range slices.Sorted(maps.Keys(samples)) {
		for _, text := range samples[class] {
			pieces = append(pieces, unmark.Replace(text))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		chosen := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 4).Draw(t, "pieces")
		text := strings.Join(chosen, rapid.SampledFrom([]string{" ", "\n", ",", "; ", "\""}).Draw(t, "between"))
		want := g.Check(flow.SurfaceOutput, text).Text
		got, _ := stream(t, g, text)
		check.Equal(t, "the stream", got, want)
		check.Equal(t, "masked again", g.Check(flow.SurfaceOutput, want), guard.Verdict{Text: want})
	})
}
