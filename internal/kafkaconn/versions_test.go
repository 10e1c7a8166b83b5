package kafkaconn_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
)

func TestGroupIsForgottenWithoutDeleteGroups(t *testing.T) {
	fake := kafkatest.Start(t, kfake.SeedTopics(2, "in"))
	cluster := kafkatest.Connect(t, kafkaconn.Options{Brokers: fake.ListenAddrs(), MaxVersion: "1.0"})
	kafkatest.Check(t, cluster.DeleteGroup(t.Context(), "g"))
	var offsets kadm.Offsets
	offsets.AddOffset("in", 0, 0, -1)
	offsets.AddOffset("in", 1, 7, -1)
	kafkatest.Check(t, cluster.Admin().CommitAllOffsets(t.Context(), "g", offsets))
	kafkatest.Check(t, cluster.DeleteGroup(t.Context(), "g"))
	if left, err := cluster.GroupOffsets(t.Context(), "g"); err != nil || len(left) > 0 {
		t.Errorf("offsets %v, %v", left, err)
	}
}

func TestRequestWithNoVersionInCommon(t *testing.T) {
	fake := kafkatest.Start(t, kfake.SeedTopics(1, "in"))
	// As Kafka 4 does, the broker has dropped the only version of DescribeConfigs that 1.0 knows.
	fake.ControlKey(kmsg.ApiVersions.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		response := request.ResponseKind().(*kmsg.ApiVersionsResponse)
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: kmsg.Produce.Int16(), MaxVersion: 9},
			{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 9},
			{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 3},
			{ApiKey: kmsg.DescribeConfigs.Int16(), MinVersion: 1, MaxVersion: 4},
		}
		return response, nil, true
	})
	cluster := kafkatest.Connect(t, kafkaconn.Options{Brokers: fake.ListenAddrs(), MaxVersion: "1.0"})
	if setting, err := cluster.TopicSetting(t.Context(), "in", "cleanup.policy"); setting != "" || err != nil {
		t.Errorf("a setting that we can do without gave %q, %v", setting, err)
	}
	for _, request := range []kmsg.Request{kmsg.NewPtrListGroupsRequest(), kmsg.NewPtrDeleteGroupsRequest()} {
		_, err := cluster.Client().SeedBrokers()[0].Request(t.Context(), request)
		kafkatest.WantPermanent(t, cluster.Classify(err), "max_version")
	}
}
