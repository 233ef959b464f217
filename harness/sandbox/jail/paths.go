package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemPaths are what programs need in order to run. All of /usr or /etc would be too much:
// applications and their keys live there too. Patterns are allowed.
var systemPaths = []string{
	"/bin", "/sbin", "/lib", "/lib32", "/lib64",
	"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share",
	"/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec",
	"/usr/local/include", "/usr/local/share", "/usr/local/go",
	"/etc/ld.so.cache", "/etc/ld-musl-*", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/localtime",
	"/etc/os-release", "/etc/locale.alias", "/etc/mime.types", "/etc/magic", "/etc/terminfo", "/etc/fonts",
	"/etc/python3*", "/etc/perl", "/etc/java*", "/etc/ssl/openssl.cnf", "/etc/ssl/certs", "/etc/ssl/cert.pem",
	"/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust", "/etc/crypto-policies",
	"/dev/random", "/dev/urandom",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/sys/devices/system/cpu",
}

// resolverPaths come with a grant of the network.
var resolverPaths = []string{"/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/gai.conf", "/etc/services", "/etc/protocols"}

// paths returns exactly what may be read and written, with no symbolic link in any path.
func (p *Policy) paths(own []string) (read, write []string, err error) {
	patterns := systemPaths
	if len(p.TCPPorts) > 0 {
		patterns = slices.Concat(patterns, resolverPaths)
	}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // The patterns are well formed.
		read = append(read, matches...)
	}
	hide, hidden := existing(p.Hide), existing(slices.Concat(p.Hide, p.Private))
	granted := func(paths []string) []string {
		return slices.DeleteFunc(existing(paths), func(path string) bool { return slices.Contains(hide, path) })
	}
	read = slices.DeleteFunc(existing(read), func(path string) bool { return withinAny(path, hide) })
	if read, err = without(append(read, granted(p.Read)...), hidden); err != nil {
		return nil, nil, err
	}
	if write, err = without(granted(p.Write), hidden); err != nil {
		return nil, nil, err
	}
	return read, append(write, existing(own)...), nil
}

// Reaches reports whether the grants cover a path, which must exist.
func (p *Policy) Reaches(path string) bool {
	read, write, _ := p.paths(nil) // With an error, no program runs.
	return slices.ContainsFunc(existing([]string{path}), func(path string) bool { return withinAny(path, slices.Concat(read, write)) })
}

// existing returns the real paths of those that exist, each once.
func existing(paths []string) []string {
	var found []string
	for _, path := range paths {
		if path, err := filepath.Abs(path); err == nil {
			if path, err := filepath.EvalSymlinks(path); err == nil {
				found = append(found, path)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// without takes the hidden paths out of those granted. Landlock can only allow, so a directory with
// something hidden in it gives way to its other entries.
func without(granted, hidden []string) ([]string, error) {
	var left []string
	for _, dir := range granted {
		if !slices.ContainsFunc(hidden, func(path string) bool { return path != dir && within(path, dir) }) {
			left = append(left, dir)
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("cannot hide part of a granted directory: %w", err)
		}
		var others []string
		for _, entry := range entries {
			// A grant of a link would be a grant of its target.
			if path := filepath.Join(dir, entry.Name()); entry.Type() != fs.ModeSymlink && !slices.Contains(hidden, path) {
				others = append(others, path)
			}
		}
		if others, err = without(others, hidden); err != nil {
			return nil, err
		}
		left = append(left, others...)
	}
	return left, nil
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// within reports whether path is dir or lies in it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
