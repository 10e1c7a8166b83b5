package kafkaconn

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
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
	// Kafka 4 has dropped the oldest versions of some requests, so a low max_version can miss the broker's range.
	shared := slices.ContainsFunc(response.ApiKeys, func(theirs kmsg.ApiVersionsResponseApiKey) bool {
		return theirs.ApiKey == key.Int16() && min(ours, theirs.MaxVersion) >= max(version, theirs.MinVersion)
	})
	return allowed && shared, kerr.ErrorForCode(response.ErrorCode)
}
