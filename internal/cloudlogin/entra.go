package cloudlogin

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

	"tidemark/internal/credential"
	"tidemark/internal/retry"
)

// Entra is an application of Entra ID or, with Ambient, the identity of the pod or machine.
type Entra struct {
	TokenURL, ClientID string // with Ambient, ClientID picks one of several identities
	ClientSecret       credential.Secret
	Ambient            bool
}

// Credential is for Azure's own clients, which keep each token and ask for another before it expires.
// An application logs in through web.
func (e Entra) Credential(web *http.Client) (azcore.TokenCredential, error) {
	switch {
	case !e.Ambient:
		return application{e, web}, nil
	case os.Getenv("AZURE_FEDERATED_TOKEN_FILE") != "":
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{ClientID: e.ClientID})
	case e.ClientID != "":
		return azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ID: azidentity.ClientID(e.ClientID)})
	}
	return azidentity.NewManagedIdentityCredential(nil)
}

// application logs in at a token URL, and so serves each of Azure's clouds.
type application struct {
	Entra
	web *http.Client
}

func (a application) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	config := clientcredentials.Config{
		TokenURL: a.TokenURL, ClientID: a.ClientID, ClientSecret: string(a.ClientSecret), Scopes: request.Scopes, AuthStyle: oauth2.AuthStyleInParams,
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, a.web))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the answer may repeat the secret.
		status := answer.Response.StatusCode
		err = fmt.Errorf("the server answered %d %s", status, answer.ErrorCode)
		if status < http.StatusInternalServerError && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests {
			err = retry.Permanent(fmt.Errorf("%w; check the credentials: tenant_id, client_id and client_secret", err))
		}
	}
	if err != nil {
		return azcore.AccessToken{}, fmt.Errorf("logging in to Entra ID: %w", err)
	}
	return azcore.AccessToken{Token: token.AccessToken, ExpiresOn: token.Expiry}, nil
}
