package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
)

func TestFilesOutliveTheirWorker(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	_, port, _ := strings.Cut(f.url, ":")
	steps := [][2]string{
		{"shell", `{"command":` + strconv.Quote(`cd project; ./count >counted; rm 0; ln -s /etc out; ln -s counted in; touch $'a\nb'
			cat `+f.dir+`/fleet.yaml 2>&- || echo no config; (: </dev/tcp/127.0.0.1/`+port+`) 2>&- || echo no bus`) + `}`},
		{"write_file", `{"path":"project/note","content":"written\n"}`},
		{"read_file", `{"path":"project/note"}`},
		{"shell", `{"command":"cd project; tail -n1 in; ls | wc -l"}`},
	}
	model := httptest.NewServer(scripted.Handler(func(ctx context.Context, call *scripted.Call) {
		switch _, results := call.Turn(); {
		case !f.world.pass(ctx, fmt.Sprint(len(results))):
		case len(results) < len(steps):
			call.Use(steps[len(results)][0], steps[len(results)][1])
		default:
			call.Say(strings.Join(results, "|"))
		}
	}))
	t.Cleanup(model.Close)
	writeFile(t, f.dir, "fleet.yaml", "providers: {p: {base_url: '"+model.URL+"/v1'}}\nagents: {main: {model: 'p:m', tools: ['*']}}\nshell: {read: [.]}")
	f.coordinator.kill()
	f.restartCoordinator()
	addWorker := func() (worker *process, disk string) {
		disk = t.TempDir()
		f.env = []string{"TMPDIR=" + disk}
		return f.addWorker(), disk
	}
	fleet := func(args ...string) string {
		stdout, stderr, code := run(t, command{dir: f.dir, args: append([]string{"fleet", "--nats", f.url}, args...)})
		if code != 0 {
			return stderr
		}
		return stdout
	}

	project := filepath.Join(t.TempDir(), "project")
	check.OK(t, os.Mkdir(project, 0o755))
	check.OK(t, os.Chmod(writeFile(t, project, "count", "#!/bin/sh\nseq 300000"), 0o755))
	for i := range 100 {
		writeFile(t, project, fmt.Sprint(i), fmt.Sprint(i))
	}
	first, disk := addWorker()
	afterWrites := f.world.hold("2")
	check.Equal(t, "submit", fleet("submit", "--run-id", "r", "--attach", project, "go"), "r\n")
	afterWrites.await()
	check.Equal(t, "a file of the unfinished run", fleet("files", "r", "project/note"), "written\n")
	first.kill()
	check.OK(t, os.RemoveAll(disk))
	addWorker()
	check.Equal(t, "the answer", fleet("watch", "r"), "no config\nno bus\n|wrote 8 bytes to project/note|written\n|300000\n106\n")

	check.Contains(t, fleet("files", "r"), "1988895  project/counted\n", "project/out -> /etc\n", `"project/a\nb"`)
	check.Contains(t, fleet("files", "r", "project/0"), `nothing at "project/0"`)
	check.Contains(t, fleet("files", "r", "--out", "."), "is not empty")
	check.Equal(t, "extracting", fleet("files", "r", "--out", "copy"), "")
	counted, err := os.ReadFile(f.dir + "/copy/project/in")
	check.OK(t, err)
	lines := strings.Fields(string(counted))
	check.Equal(t, "lines", len(lines), 300000)
	for i, line := range lines {
		if line != strconv.Itoa(i+1) {
			t.Fatalf("line %d is %s", i+1, line)
		}
	}
	copied, _ := filepath.Glob(f.dir + "/copy/project/*")
	check.Equal(t, "entries, less the link that leads out", len(copied), 104)
}
