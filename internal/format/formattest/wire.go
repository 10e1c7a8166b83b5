package formattest

import (
	"strings"

	avroformat "tidemark/internal/format/avro"
)

// ContainerOf frames datums as one block of an Avro container.
func ContainerOf(schema string, count int64, datums ...string) string {
	sync := strings.Repeat("s", avroformat.SyncBytes)
	return avroformat.Magic + AvroLongOf(1) + AvroBytesOf("avro.schema") + AvroBytesOf(schema) + "\x00" + sync +
		AvroLongOf(count) + AvroBytesOf(strings.Join(datums, "")) + sync
}
