"""Stalwart's `Client`. Import it from `stalwart_agents.client`."""

from stalwart_agents.errors import ModelKeyMissing, ModelUnavailable
from stalwart_client.batch import Batch, Record, TableError
from stalwart_client.client import Client
from stalwart_client.drafting import Draft, Generation
from stalwart_client.proofs import Proposed
from stalwart_client.router import LocalRouter, Router
from stalwart_client.router.messages import AccessError, Bundle, Check, Learnt, Scan, Settings, Version
from stalwart_client.session import Session
from stalwart_dialogue.learning import Feedback, ThumbRefused
from stalwart_dialogue.personal import PersonalDataError
from stalwart_dialogue.reader import Plan
from stalwart_verify.certificate import Certificate, CertificateError, check_certificate
from stalwart_verify.findings import Finding, Hunt
from stalwart_verify.results import Verification

__all__ = [
    "AccessError",
    "Batch",
    "Bundle",
    "Certificate",
    "CertificateError",
    "Check",
    "Client",
    "Draft",
    "Feedback",
    "Finding",
    "Generation",
    "Hunt",
    "Learnt",
    "LocalRouter",
    "ModelKeyMissing",
    "ModelUnavailable",
    "PersonalDataError",
    "Plan",
    "Proposed",
    "Record",
    "Router",
    "Scan",
    "Session",
    "Settings",
    "TableError",
    "ThumbRefused",
    "Verification",
    "Version",
    "check_certificate",
]
