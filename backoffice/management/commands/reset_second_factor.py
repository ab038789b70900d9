from backoffice.management.staff_command import StaffCommand


class Command(StaffCommand):
    help = "Forgets a member of staff's authenticator, and logs them out. They enrol again."
    action = "reset-second-factor"
