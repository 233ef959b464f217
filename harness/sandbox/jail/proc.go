package jail

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// children lists a process's children. Like the rest of this file, it finds nothing if the process
// has gone, or where there is no /proc.
func children(pid int) []int {
	var pids []int
	for _, thread := range threads(pid) {
		list, _ := os.ReadFile(thread + "/children")
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

func threads(pid int) []string {
	dirs, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	return dirs
}

// descendants lists all the processes below this one.
func descendants() iter.Seq[int] {
	return func(yield func(int) bool) {
		for queue := children(os.Getpid()); len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], children(queue[0])...)
		}
	}
}

// memoryOf returns the bytes that a process holds, other than of files that it has mapped.
func memoryOf(pid int) int64 {
	for _, thread := range threads(pid) { // The first may have exited, and then shows nothing.
		if kib := sumStatus(thread, "RssAnon", "RssShmem", "VmSwap"); kib > 0 {
			return kib << 10
		}
	}
	return 0
}

// sumStatus adds up numbers from the status file in a process's directory.
func sumStatus(dir string, keys ...string) (sum int64) {
	status, _ := os.ReadFile(dir + "/status")
	for _, key := range keys {
		var n int64
		_, rest, _ := strings.Cut(string(status), "\n"+key+":")
		if _, err := fmt.Sscan(rest, &n); err == nil {
			sum += n
		}
	}
	return sum
}
