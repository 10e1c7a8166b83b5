package objectstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// entraLogin gets tokens from Entra ID. The Blob client keeps each, and asks for another before it expires.
func entraLogin(access Access, web *http.Client) (azcore.TokenCredential, error) {
	switch {
	case !access.Ambient:
		return clientSecret{access, web}, nil
	case os.Getenv("AZURE_FEDERATED_TOKEN_FILE") != "":
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{ClientID: access.ClientID})
	case access.ClientID != "":
		return azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ID: azidentity.ClientID(access.ClientID)})
	}
	return azidentity.NewManagedIdentityCredential(nil)
}

// clientSecret logs in at a token URL, as Kafka's OAuth login does, and so serves each of Azure's clouds.
type clientSecret struct {
	Access
	web *http.Client
}

func (c clientSecret) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	config := clientcredentials.Config{
		TokenURL: c.TokenURL, ClientID: c.ClientID, ClientSecret: string(c.ClientSecret), Scopes: request.Scopes, AuthStyle: oauth2.AuthStyleInParams,
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, c.web))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = refusal(answer.Response.StatusCode, answer.ErrorCode)
	}
	if err != nil {
		return azcore.AccessToken{}, fmt.Errorf("logging in to Entra ID: %w", unanswered(err))
	}
	return azcore.AccessToken{Token: token.AccessToken, ExpiresOn: token.Expiry}, nil
}
