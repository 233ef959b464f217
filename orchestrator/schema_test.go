package orchestrator

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

var writeSchemas = flag.Bool("write-schemas", false, "generate docs/schemas from the types")

// wireTypes are named by verb, and by whether they are its body or its reply.
var wireTypes = map[string]any{
	"request": flow.Request{}, "event": flow.Event{}, "outcome": flow.Outcome{}, "refusal": flow.Refusal{}, "submit.reply": flow.Receipt{},
	"get.body": flow.RunRef{}, "get.reply": flow.RunStatus{}, "cancel.body": flow.RunRef{}, "cancel.reply": flow.RunStatus{},
	"answer.body": flow.AnswerQuery{}, "answer.reply": flow.AnswerPage{}, "events.body": flow.EventsQuery{}, "events.reply": flow.EventsPage{},
	"outcomes.body": flow.OutcomesQuery{}, "outcomes.reply": flow.OutcomesPage{}, "list.body": flow.ListQuery{}, "list.reply": flow.ListPage{},
	"transcript.body": flow.TranscriptQuery{}, "transcript.reply": flow.TranscriptPage{}, "audit.body": flow.AuditQuery{}, "audit.reply": flow.AuditPage{},
	"approve.body": flow.ApproveRequest{}, "approve.reply": flow.Decision{}, "files.body": flow.FilesQuery{}, "files.reply": flow.FilesPage{},
	"delete.body": flow.DeleteRequest{}, "delete.reply": flow.Deletion{}, "blob_put.body": flow.BlobChunk{}, "blob_put.reply": flow.Blob{},
	"usage.body": flow.UsageQuery{}, "usage.reply": flow.UsageReport{},
	"blob_get.body": flow.BlobQuery{}, "blob_get.reply": flow.BlobPage{}, "workers.reply": flow.WorkerList{}, "agents.reply": flow.Directory{},
}

func schemaPath(name string) string { return filepath.Join("..", "docs", "schemas", name+".json") }

// generateSchema derives a schema from a type. Only the types with a JSON form of their own are spelt out.
func generateSchema(t *testing.T, name string) []byte {
	t.Helper()
	special := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[jsontext.Value](): {Description: "Any JSON value."},
		reflect.TypeFor[[]byte]():         {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[flow.Duration]():  {Type: "string", Description: "Such as 90s."},
	}
	derive := func(v any) *jsonschema.Schema {
		schema, err := jsonschema.ForType(reflect.TypeOf(v), &jsonschema.ForOptions{TypeSchemas: special})
		check.OK(t, err)
		return schema
	}
	textOr := func(v any) *jsonschema.Schema {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, derive(v)}}
	}
	special[reflect.TypeFor[runtimes.Content]()] = textOr([]runtimes.Part{})
	special[reflect.TypeFor[flow.Input]()] = textOr([]flow.InputMessage{})
	special[reflect.TypeFor[flow.EventOutcome]()] = textOr(flow.Outcome{})
	special[reflect.TypeFor[runtimes.ToolChoice]()] = textOr(struct {
		Name string `json:"name"`
	}{})

	schema := derive(wireTypes[name])
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", reflect.TypeOf(wireTypes[name]).Name()
	if name != "request" && filepath.Ext(name) != ".body" {
		allowNewFields(schema)
	}
	data, err := json.Marshal(schema, jsontext.Multiline(true), jsontext.WithIndent(" "))
	check.OK(t, err)
	return append(data, '\n')
}

// allowNewFields is for what the fleet sends, to which a later release may add.
func allowNewFields(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	for _, sub := range s.Properties {
		allowNewFields(sub)
	}
	for _, sub := range append(s.AnyOf, s.Items) {
		allowNewFields(sub)
	}
}

func TestTheSchemasAreThoseOfTheTypes(t *testing.T) {
	for name := range wireTypes {
		want := generateSchema(t, name)
		if *writeSchemas {
			check.OK(t, os.WriteFile(schemaPath(name), want, 0o600))
		}
		got, err := os.ReadFile(schemaPath(name))
		check.OK(t, err)
		check.Equal(t, name+", which -write-schemas brings up to date,", string(got), string(want))
	}
}

func TestWhatIsOnTheWireFitsTheSchemas(t *testing.T) {
	f := newFleet(t)
	f.addPayingWorker(1)
	fits := func(name string, data []byte) {
		t.Helper()
		schema, err := os.ReadFile(schemaPath(name))
		check.OK(t, err)
		if err := runtimes.ValidateJSON(schema, data); err != nil {
			t.Errorf("%s: %v:\n%s", name, err, data)
		}
	}
	call := func(verb flow.Verb, bodySchema, replySchema, body string) {
		t.Helper()
		if bodySchema != "" {
			fits(bodySchema, []byte(body))
		}
		reply, err := f.nc.RequestWithContext(f.ctx, bus.APISubject(flow.DefaultTenant, verb), []byte(body))
		check.OK(t, err)
		fits(replySchema, reply.Data)
	}
	request := `{"run_id": "r", "input": [{"role": "user", "content": "pay"}], "tool_choice": "auto", "timeout": "90s", "tools": [{"name": "mine"}]}`
	call(flow.VerbSubmit, "request", "submit.reply", request)
	asked := f.awaitEventOf(f.Handle("r"), flow.EventApprovalRequired)
	call(flow.VerbGet, "get.body", "get.reply", `{"run_id": "r"}`)
	call(flow.VerbApprove, "approve.body", "approve.reply", `{"run_id": "r", "approval_id": "`+asked.ApprovalID+`", "allow": true}`)
	call(flow.VerbRun, "request", "outcome", request)
	call(flow.VerbGet, "get.body", "refusal", `{"run_id": "other"}`)
	for _, verb := range []flow.Verb{flow.VerbEvents, flow.VerbAnswer, flow.VerbTranscript, flow.VerbAudit, flow.VerbFiles, flow.VerbCancel} {
		call(verb, string(verb)+".body", string(verb)+".reply", `{"run_id": "r"}`)
	}
	for _, verb := range []flow.Verb{flow.VerbList, flow.VerbOutcomes, flow.VerbWorkers, flow.VerbAgents, flow.VerbUsage} {
		call(verb, "", string(verb)+".reply", `{}`)
	}
}
