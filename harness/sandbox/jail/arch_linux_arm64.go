package jail

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

var oldMetadataCalls map[int]metadataCall

func (f *filter) guardOldCalls() {}
