//! Signing in and out, and changing one's own password.

use std::net::IpAddr;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use utoipa::ToSchema;

use super::WebContext;
use super::access::{Anyone, Credentials, Reader, SESSION_COOKIE, Viewer, cookie};
use super::editing::SmallJson;
use super::error::{ApiError, Reply};
use crate::access::{Attempts, Password, Principal, User, Visitor};
use crate::cache::Failure;
use crate::config::Service;
use crate::ingest::Peer;
use crate::ops::users::{self, SetUser};
use crate::os::threads::Priority;
use crate::query::Pool;

/// Marks a browser that has signed in before, which strangers' guesses then do not hold up.
const BROWSER_COOKIE: &str = "trackyard_browser";
const BROWSER_REMEMBERED: Duration = Duration::from_secs(400 * 24 * 3600);
/// Far longer than a check, so that a flood of guesses takes a twentieth of a core from readers.
const REST_AFTER_WRONG: Duration = Duration::from_millis(500);

/// A thread checks one password at a time, which bounds the memory that a flood can take.
pub(super) struct PasswordChecks {
    attempts: Attempts,
    for_strangers: Pool,
    for_known_browsers: Pool,
}

impl PasswordChecks {
    pub(super) fn start() -> Self {
        Self {
            attempts: Attempts::default(),
            for_strangers: Pool::start("password", 1, 16, Priority::Background),
            for_known_browsers: Pool::start("password", 1, 16, Priority::BelowLive),
        }
    }

    /// None if the password is wrong, or there is no such user.
    async fn check(
        &self,
        visitor: Visitor,
        name: &str,
        user: Option<Arc<User>>,
        password: Password,
    ) -> Result<Option<Arc<User>>, ApiError> {
        let count = |outcome| {
            metrics::counter!("trackyard_password_checks_total", "outcome" => outcome).increment(1);
        };
        if let Err(wait) = self.attempts.count(&visitor, name, Instant::now()) {
            count("too_many");
            return Err(ApiError::too_many(
                "too_many_attempts",
                "wrong passwords",
                wait,
            ));
        }
        let pool = match visitor {
            Visitor::KnownBrowser(_) => &self.for_known_browsers,
            Visitor::Stranger(_) => &self.for_strangers,
        };
        let (checked, outcome) = oneshot::channel();
        let queued = pool.spawn(move || {
            let is_right = password.matches(user.as_ref().map(|user| &user.password));
            _ = checked.send(user.filter(|_| is_right));
            if !is_right {
                std::thread::sleep(REST_AFTER_WRONG);
            }
        });
        if queued.is_err() {
            self.attempts.take_back(&visitor, name);
            count("busy");
            return Err(Failure::Busy.into());
        }
        let user = outcome.await.ok().flatten();
        if user.is_some() {
            self.attempts.take_back(&visitor, name);
        }
        count(if user.is_some() { "right" } else { "wrong" });
        Ok(user)
    }
}

fn visitor_of(
    context: &WebContext,
    peer: Peer,
    headers: &HeaderMap,
    user: Option<&User>,
) -> Visitor {
    let mark = cookie(headers, BROWSER_COOKIE).zip(user);
    if let Some(id) = mark.and_then(|(mark, user)| user.password.recognise(mark)) {
        return Visitor::KnownBrowser(id.to_owned());
    }
    let is_trusted = context.node.config.web.trust_forwarded_for;
    let forwarded = forwarded_for(headers);
    if forwarded.is_some() && !is_trusted {
        static WARNED: Once = Once::new();
        WARNED.call_once(|| {
            tracing::warn!(
                "a sign-in seems to have come through a proxy: without web.trust_forwarded_for, \
                 all of its visitors share one count of wrong passwords"
            );
        });
    }
    Visitor::at(
        forwarded
            .filter(|_| is_trusted)
            .unwrap_or(peer.address.ip()),
    )
}

/// The last is the one that the proxy added. Any before it are the visitor's own word.
fn forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let line = headers.get_all("x-forwarded-for").into_iter().next_back()?;
    let last = line.as_bytes().rsplit(|byte| *byte == b',').next()?;
    str::from_utf8(last).ok()?.trim().parse().ok()
}

fn set_cookie(
    context: &WebContext,
    headers: &HeaderMap,
    (name, value): (&str, &str),
    lifetime: Duration,
) -> (header::HeaderName, String) {
    // Behind a proxy, only the browser knows that the connection is encrypted.
    let origin = headers.get(header::ORIGIN);
    let is_encrypted = context.node.config.has_tls(Service::Web)
        || origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let secure = if is_encrypted { "; Secure" } else { "" };
    let seconds = lifetime.as_secs();
    (
        header::SET_COOKIE,
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"),
    )
}

#[derive(Serialize, ToSchema)]
pub(super) struct Session {
    #[serde(flatten)]
    principal: Principal,
    /// Until there is one, nobody can sign in.
    has_users: bool,
}

/// Whom the server takes the caller for.
#[utoipa::path(
    get,
    path = "/api/v1/session",
    responses((status = 200, description = "The caller", body = Session)),
)]
pub(super) async fn session(reader: Reader) -> Json<Session> {
    let accounts = reader.services().access.accounts.current();
    Json(Session {
        has_users: !accounts.users.is_empty(),
        principal: reader.principal,
    })
}

#[derive(Deserialize, ToSchema)]
pub(super) struct SignIn {
    name: String,
    password: Password,
}

/// Signs a user in, and sets the session's cookie.
#[utoipa::path(
    post,
    path = "/api/v1/session",
    security(()),
    request_body = SignIn,
    responses((status = 200, description = "The user", body = Session)),
)]
pub(super) async fn sign_in(
    Anyone(context): Anyone,
    checks: Extension<Arc<PasswordChecks>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    SmallJson(SignIn { name, password }): SmallJson<SignIn>,
) -> Reply {
    let wrong = || {
        let message = "the name or the password is wrong";
        ApiError::new(StatusCode::UNAUTHORIZED, "wrong_password", message)
    };
    let user = context
        .services()
        .access
        .accounts
        .current()
        .users
        .get(&name)
        .cloned();
    let visitor = visitor_of(&context, peer, &headers, user.as_deref());
    let user = checks.check(visitor, &name, user, password).await?;
    let user = user.ok_or_else(wrong)?;

    let lifetime = context.node.config.web.session_lifetime.value;
    let earlier = Credentials::of(&headers).session;
    let mark = user.password.new_browser_mark().map_err(Failure::Failed)?;
    let principal = user.principal();
    let begun = context.run_on(&context.errands, move |services| {
        // Its cookie is about to be replaced, after which nobody could sign it out.
        if let Some(earlier) = earlier {
            users::sign_out(services, &earlier)?;
        }
        Ok(users::sign_in(services, &user, lifetime)?)
    });
    let secret = begun.await?.ok_or_else(wrong)?;
    let cookies = AppendHeaders([
        set_cookie(&context, &headers, (SESSION_COOKIE, &secret), lifetime),
        set_cookie(
            &context,
            &headers,
            (BROWSER_COOKIE, &mark),
            BROWSER_REMEMBERED,
        ),
    ]);
    let answer = Session {
        principal,
        has_users: true,
    };
    Ok((cookies, Json(answer)).into_response())
}

/// Ends the session, if there is one.
#[utoipa::path(
    delete,
    path = "/api/v1/session",
    security((), ("session" = [])),
    responses((status = 204, description = "It has ended")),
)]
pub(super) async fn sign_out(Anyone(context): Anyone, headers: HeaderMap) -> Reply {
    let access = &context.services().access;
    let secret = Credentials::of(&headers).session;
    // Checked first, so that strangers cannot fill the queue.
    if let Some(secret) = secret.filter(|secret| access.session_principal(secret).is_some()) {
        let end = move |services: &_| Ok(users::sign_out(services, &secret)?);
        context.run_on(&context.errands, end).await?;
    }
    let cleared = set_cookie(&context, &headers, (SESSION_COOKIE, ""), Duration::ZERO);
    Ok((StatusCode::NO_CONTENT, [cleared]).into_response())
}

#[derive(Deserialize, ToSchema)]
pub(super) struct PasswordChange {
    current_password: Password,
    new_password: Password,
}

/// Changes the user's own password, which ends all of their sessions.
#[utoipa::path(
    put,
    path = "/api/v1/session/password",
    security(("session" = [])),
    request_body = PasswordChange,
    responses((status = 204, description = "It has changed")),
)]
pub(super) async fn change_password(
    Viewer(viewer): Viewer,
    checks: Extension<Arc<PasswordChecks>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    SmallJson(change): SmallJson<PasswordChange>,
) -> Result<StatusCode, ApiError> {
    let name = viewer.user.name.clone().unwrap_or_default();
    let accounts = viewer.context.services().access.accounts.current();
    let user = accounts.users.get(&name).cloned();
    let visitor = visitor_of(&viewer.context, peer, &headers, user.as_deref());
    if checks
        .check(visitor, &name, user, change.current_password)
        .await?
        .is_none()
    {
        let message = "the current password is wrong";
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "wrong_password",
            message,
        ));
    }
    let operation = SetUser {
        name,
        role: None,
        groups: None,
        password: Some(change.new_password),
    };
    viewer
        .edit(|services, user| Ok(services.perform_for(user, operation)?))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
