package kafkaconn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// UpTo keeps a request from being raised past a version. Send it to one broker: a client cannot route it.
func UpTo(version int16, request kmsg.Request) kmsg.Request { return capped{request, version} }

type capped struct {
	kmsg.Request
	newest int16
}

// MaxVersion implements kmsg.Request.
func (c capped) MaxVersion() int16 { return c.newest }

// Supports reports whether a broker and max_version both allow a kind of request, in that version or a later one.
func (c *Cluster) Supports(ctx context.Context, broker kmsg.Requestor, key kmsg.Key, version int16) (bool, error) {
	// Event Hubs resets the connection on a version of this request that it does not know.
	answer, err := broker.Request(ctx, UpTo(0, kmsg.NewPtrApiVersionsRequest()))
	if err != nil {
		return false, c.Classify(err)
	}
	response := answer.(*kmsg.ApiVersionsResponse)
	ours, allowed := c.versions.LookupMaxKeyVersion(key.Int16())
	theirs, offered := kversion.FromApiVersionsResponse(response).LookupMaxKeyVersion(key.Int16())
	return allowed && offered && min(ours, theirs) >= version, kerr.ErrorForCode(response.ErrorCode)
}
