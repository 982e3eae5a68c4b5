package preview

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	imagev1 "github.com/winchcd/winch/apis/image/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/bounds"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/imagecommit"
	"github.com/winchcd/winch/internal/imageupdate"
	"github.com/winchcd/winch/internal/refwatch"
)

// ImageCommit is the commit that an automation would make on top of Revision. It may have no files.
type ImageCommit struct {
	*imageupdate.Update
	Revision, Branch, Author, Message string
}

// ImageUpdate fetches an automation's repository from this machine, with the GitRepository's credentials, and pushes nothing.
func ImageUpdate(ctx context.Context, config *rest.Config, object *unstructured.Unstructured) (*ImageCommit, error) {
	scheme, automation, repo := runtime.NewScheme(), new(imagev1.ImageUpdateAutomation), new(sourcev1.GitRepository)
	err := errors.Join(sourcev1.AddToScheme(scheme), imagev1.AddToScheme(scheme),
		runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, automation))
	if err != nil {
		return nil, err
	}
	api, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	var all imagev1.ImagePolicyList
	if err := errors.Join(api.Get(ctx, automation.SourceKey(), repo), api.List(ctx, &all, client.InNamespace(automation.Namespace))); err != nil {
		return nil, err
	}
	policies, err := imageupdate.Select(automation, all.Items)
	if err != nil {
		return nil, err
	}
	settings, err := imagecommit.Read(automation, repo)
	if err != nil {
		return nil, err
	}
	u, options, err := GitAccess(ctx, config, repo)
	if err != nil {
		return nil, fmt.Errorf("GitRepository '%s': %w", automation.SourceKey(), err)
	}
	remote := git.NewRemote(u, options)
	defer remote.Close()
	look, err := settings.Look(ctx, remote, bounds.Default)
	if err != nil {
		return nil, err
	}
	defer look.Close()
	proposal, err := look.Propose(ctx, policies, imagecommit.Review{Open: automation.Status.PullRequest != nil})
	if err != nil {
		return nil, err
	}
	author := automation.Spec.Git.Commit.Author
	commit := &ImageCommit{
		Update: proposal.Update, Revision: proposal.Base.Revision(), Branch: settings.PushBranch, Author: author.Name + " <" + author.Email + ">",
	}
	if len(commit.Files) > 0 {
		commit.Message, err = settings.Message(ctx, proposal.Update)
	}
	return commit, err
}

// GitAccess returns how a controller would reach a GitRepository, with its credentials.
func GitAccess(ctx context.Context, config *rest.Config, repo *sourcev1.GitRepository) (git.URL, git.Options, error) {
	var connector connect.Connector
	u, err := connect.GitURL(&repo.Spec)
	if err == nil && connect.UsesCloud(&repo.Spec) {
		err = connector.Clouds.Start(config, true)
	}
	if err != nil {
		return u, git.Options{}, err
	}
	api, err := client.New(config, client.Options{})
	if err != nil {
		return u, git.Options{}, err
	}
	options, err := connector.GitOptions(ctx, refwatch.Unwatched(ctx, api), repo, u)
	return u, options, err
}
