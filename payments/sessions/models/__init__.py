from payments.sessions.models.disputes import Dispute
from payments.sessions.models.legs import Leg
from payments.sessions.models.refunds import Refund, RefundPart
from payments.sessions.models.sessions import Session

__all__ = ["Dispute", "Leg", "Refund", "RefundPart", "Session"]
