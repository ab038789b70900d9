from payments.sessions.models.legs import Leg
from payments.sessions.models.refunds import Refund, RefundPart
from payments.sessions.models.sessions import Session

__all__ = ["Leg", "Refund", "RefundPart", "Session"]
